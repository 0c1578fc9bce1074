// Saved state: named arrays of doubles. Each class lists its state once, in a `transfer` method
// that serves saving and loading alike. On loading, shapes must match the object as constructed.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "varinorm/base/types.h"

namespace varinorm {

class Archive {
 public:
  using Fields = std::map<std::string, Matrix>;

  using Views = std::map<std::string, Eigen::Map<const Matrix>>;

  static Archive saving_to(Fields& fields) { return {&fields, nullptr, ""}; }
  // Both read the numbers in place.
  static Archive loading_from(Views views);
  static Archive loading_from(const Fields& fields);

  bool loading() const { return views_ != nullptr; }
  Archive section(const std::string& name) const { return {fields_, views_, prefix_ + name + "."}; }

  void field(const std::string& name, double& value) const;
  void field(const std::string& name, bool& value) const;
  // A count in [0, most]: exact as a double, and checked, since counts index arrays.
  void field(const std::string& name, Index& value, Index most = Index{1} << 53) const;
  void field(const std::string& name, VectorSpan values) const;
  void block(const std::string& name, MatrixSpan values) const;
  // The field itself, to be filled when saving and only read when loading.
  MatrixSpan slot(const std::string& name, Index rows, Index columns) const;

  // Throws the error for a loaded field that breaks an invariant.
  void require(bool holds, const std::string& name) const;

 private:
  Archive(Fields* fields, std::shared_ptr<const Views> views, std::string prefix)
      : fields_(fields), views_(std::move(views)), prefix_(std::move(prefix)) {}

  Fields* fields_;
  std::shared_ptr<const Views> views_;
  std::string prefix_;
};

}  // namespace varinorm
