// Python arrays to the core's views and back. The common case, a float64 ndarray, costs no call
// into Python.
#pragma once

#include <pybind11/numpy.h>

#include <optional>
#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/rows.h"

namespace varinorm::bindings {

namespace py = pybind11;

using Array = py::array_t<double, py::array::c_style>;

// `Rows` over any array-like or SciPy sparse matrix, and what keeps them alive. Float64 and float32
// arrays and tidy CSR values are read in place. Construct and destroy it with the GIL held.
class PythonRows {
 public:
  enum Shape {
    kVector,  // 1-D, or a sparse matrix of one row
    kMatrix,  // 2-D
    kEither,
  };

  PythonRows(py::handle source, const char* name, Shape shape = kMatrix);

  const Rows& operator*() const { return *rows_; }
  const Rows* operator->() const { return &*rows_; }

  bool is_vector() const { return is_vector_; }  // whether it came with one dimension

  // The numbers stored: a measure of the work to read them.
  double entries() const { return entries_; }

  // Whether the input shares memory with `array`.
  bool overlaps(const py::array& array) const;

 private:
  void view_dense(py::handle source, const char* name, Shape shape);
  void view_sparse(py::handle source, const char* name, Shape shape);

  py::array values_;
  std::optional<Rows> rows_;
  double entries_ = 0;
  bool is_vector_ = false;
  std::vector<double> tidy_values_;
  std::vector<std::int32_t> columns_;
  std::vector<std::int64_t> starts_;
};

// Copies of real array-likes with exactly that many dimensions. Entries are not checked.
Vector to_vector(py::handle source, const char* name);
Matrix to_matrix(py::handle source, const char* name);

Array to_array(const VectorView& values);
Array to_array_2d(const MatrixView& values);
Array adopt_matrix(Matrix values);  // without a copy

// The caller's array to write into, which must be float64, C-contiguous and of this shape.
Array output_array(py::handle source, const char* name, Index rows, Index columns);

// Saved state as a dict of 2-D float64 arrays.
py::dict fields_to_dict(Archive::Fields fields);

// Such a dict, read in place. Construct and destroy it with the GIL held.
class SavedFields {
 public:
  explicit SavedFields(const py::dict& arrays);
  const Archive& archive() const { return *archive_; }

 private:
  std::vector<Array> held_;
  std::optional<Archive> archive_;
};

}  // namespace varinorm::bindings
