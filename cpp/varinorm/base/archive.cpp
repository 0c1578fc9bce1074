#include "varinorm/base/archive.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/base/memory.h"

namespace varinorm {

Archive Archive::loading_from(Views views) {
  return {nullptr, std::make_shared<const Views>(std::move(views)), ""};
}

Archive Archive::loading_from(const Fields& fields) {
  Views views;
  for (const auto& [name, values] : fields)
    views.try_emplace(name, values.data(), values.rows(), values.cols());
  return loading_from(std::move(views));
}

void Archive::require(bool holds, const std::string& name) const {
  if (holds || !loading()) return;
  throw std::invalid_argument(
      message("the saved field '", prefix_, name, "' is missing or invalid"));
}

MatrixSpan Archive::slot(const std::string& name, Index rows, Index columns) const {
  if (!loading()) {
    Matrix& made = (*fields_)[prefix_ + name] = Matrix(rows, columns);
    prefer_huge_pages(made.data(), made.size() * sizeof(double));
    return made;
  }
  const auto found = views_->find(prefix_ + name);
  require(found != views_->end(), name);
  require(found->second.rows() == rows && found->second.cols() == columns, name);
  return Eigen::Map<Matrix>(const_cast<double*>(found->second.data()), rows, columns);
}

void Archive::block(const std::string& name, MatrixSpan values) const {
  MatrixSpan saved = slot(name, values.rows(), values.cols());
  loading() ? values = saved : saved = values;
}

void Archive::field(const std::string& name, VectorSpan values) const {
  block(name, Eigen::Map<Matrix>(values.data(), 1, values.size()));
}

void Archive::field(const std::string& name, double& value) const {
  block(name, Eigen::Map<Matrix>(&value, 1, 1));
}

void Archive::field(const std::string& name, Index& value, Index most) const {
  auto number = static_cast<double>(value);
  field(name, number);
  require(number >= 0 && number <= static_cast<double>(most) && number == std::floor(number), name);
  value = static_cast<Index>(number);
}

void Archive::field(const std::string& name, bool& value) const {
  Index number = value;
  field(name, number, 1);
  value = number == 1;
}

}  // namespace varinorm
