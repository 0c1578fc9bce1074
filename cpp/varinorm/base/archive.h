// Saved state: named arrays of doubles. Each class lists its state once, in a `transfer` method
// that serves saving and loading alike. On loading, shapes must match the object as constructed.
#pragma once

#include <map>
#include <string>

#include "varinorm/base/types.h"

namespace varinorm {

class Archive {
 public:
  using Fields = std::map<std::string, Matrix>;

  static Archive saving_to(Fields& fields) { return {fields, "", false}; }
  static Archive loading_from(Fields& fields) { return {fields, "", true}; }

  bool loading() const { return loading_; }
  Archive section(const std::string& name) const {
    return {*fields_, prefix_ + name + ".", loading_};
  }

  void field(const std::string& name, double& value) const;
  void field(const std::string& name, bool& value) const;
  // A count in [0, most]: exact as a double, and checked, since counts index arrays.
  void field(const std::string& name, Index& value, Index most = Index{1} << 53) const;
  void field(const std::string& name, VectorSpan values) const;
  void block(const std::string& name, MatrixSpan values) const;
  // The field itself, to be filled when saving and read when loading.
  MatrixSpan slot(const std::string& name, Index rows, Index columns) const;

  // Throws the error for a loaded field that breaks an invariant.
  void require(bool holds, const std::string& name) const;

 private:
  Archive(Fields& fields, std::string prefix, bool loading)
      : fields_(&fields), prefix_(std::move(prefix)), loading_(loading) {}

  Fields* fields_;
  std::string prefix_;
  bool loading_;
};

}  // namespace varinorm
