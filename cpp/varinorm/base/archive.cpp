#include "varinorm/base/archive.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/base/memory.h"

namespace varinorm {

void Archive::require(bool holds, const std::string& name) const {
  if (holds || !loading_) return;
  throw std::invalid_argument(
      message("the saved field '", prefix_, name, "' is missing or invalid"));
}

MatrixSpan Archive::slot(const std::string& name, Index rows, Index columns) const {
  if (!loading_) {
    Matrix& made = (*fields_)[prefix_ + name] = Matrix(rows, columns);
    prefer_huge_pages(made.data(), made.size() * sizeof(double));
    return made;
  }
  const auto found = fields_->find(prefix_ + name);
  require(found != fields_->end(), name);
  require(found->second.rows() == rows && found->second.cols() == columns, name);
  return found->second;
}

void Archive::block(const std::string& name, MatrixSpan values) const {
  MatrixSpan saved = slot(name, values.rows(), values.cols());
  loading_ ? values = saved : saved = values;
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
