#include "bindings/arrays.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "varinorm/base/memory.h"

namespace varinorm::bindings {
namespace {

using Indices = py::array_t<std::int64_t, py::array::c_style | py::array::forcecast>;

// Without its buffer: a default py::array would allocate one.
py::array no_array() { return py::reinterpret_steal<py::array>(py::handle()); }

std::string shape_of(py::handle array) { return py::str(array.attr("shape")); }

template <class Scalar>
bool readable_as(const py::array& array) {
  if (!py::isinstance<py::array_t<Scalar>>(array)) return false;
  auto bits = reinterpret_cast<std::uintptr_t>(array.data());
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) bits |= array.strides()[axis];
  return bits % sizeof(Scalar) == 0;
}

bool is_plain_array(py::handle source) {
  return Py_TYPE(source.ptr()) == py::detail::npy_api::get().PyArray_Type_;
}

// A float64 or float32 array with aligned entries, copied only if it is neither.
py::array real_array(py::handle source, const char* name) {
  if (is_plain_array(source)) {
    auto array = py::reinterpret_borrow<py::array>(source);
    if (readable_as<double>(array) || readable_as<float>(array)) return array;
  }
  return py::module_::import("varinorm._arrays").attr("real_array")(source, name);
}

Array real_doubles(py::handle source, const char* name, py::ssize_t dimensions) {
  const py::array array = real_array(source, name);
  if (array.ndim() != dimensions) {
    throw py::value_error(
        message(name, " must be ", dimensions, "-D, got shape ", shape_of(array)));
  }
  return Array(array);
}

}  // namespace

PythonRows::PythonRows(py::handle source, const char* name, Shape shape) : values_(no_array()) {
  // Anything with SciPy's fields will do, so that SciPy need not be imported.
  if (!is_plain_array(source) &&
      py::isinstance<py::str>(py::getattr(source, "format", py::none()))) {
    view_sparse(source, name, shape);
  } else {
    view_dense(source, name, shape);
  }
}

void PythonRows::view_dense(py::handle source, const char* name, Shape shape) {
  values_ = real_array(source, name);
  is_vector_ = values_.ndim() == 1;
  if (is_vector_ ? shape == kMatrix : values_.ndim() != 2 || shape == kVector) {
    const char* wanted[] = {"1-D", "2-D (rows by columns)", "1-D or 2-D"};
    throw py::value_error(
        message(name, " must be ", wanted[shape], ", got shape ", shape_of(values_)));
  }
  const Index size = values_.itemsize(), last = values_.ndim() - 1;
  const auto view = [&](auto* data) {
    rows_.emplace(data, is_vector_ ? 1 : values_.shape()[0], values_.shape()[last],
                  values_.strides()[0] / size, values_.strides()[last] / size);
  };
  if (size == sizeof(double)) {
    view(static_cast<const double*>(values_.data()));
  } else {
    view(static_cast<const float*>(values_.data()));
  }
  entries_ = static_cast<double>(values_.size());
}

void PythonRows::view_sparse(py::handle source, const char* name, Shape shape) {
  const bool is_csr = source.attr("format").cast<std::string>() == "csr";
  const py::object csr =
      is_csr ? py::reinterpret_borrow<py::object>(source) : source.attr("tocsr")();
  const py::tuple extent = csr.attr("shape");
  is_vector_ = extent.size() == 1;
  const Index count = is_vector_ ? 1 : extent[0].cast<Index>();
  const auto width = extent[extent.size() - 1].cast<Index>();
  if (shape == kVector ? count != 1 : shape == kMatrix && is_vector_) {
    throw py::value_error(message(name, " must be ", shape == kVector ? "one row" : "2-D",
                                  ", got shape ", shape_of(csr)));
  }
  if (width > std::numeric_limits<std::int32_t>::max()) {
    throw py::value_error(message(name, " has ", width, " columns; the most is 2^31 - 1"));
  }

  values_ = real_doubles(csr.attr("data"), name, 1);
  const auto* values = static_cast<const double*>(values_.data());
  const Indices starts(csr.attr("indptr"));
  starts_.assign(starts.data(), starts.data() + starts.size());
  const py::array indices = csr.attr("indices");
  if (std::ssize(starts_) != count + 1 || starts_.front() != 0 ||
      !std::is_sorted(starts_.begin(), starts_.end()) ||
      starts_.back() > std::min(values_.size(), indices.size())) {
    throw py::value_error(message(name, " has an indptr that does not match its shape and data"));
  }

  bool tidy = true;
  columns_.resize(starts_.back());
  const auto read_columns = [&](const auto* columns) {
    for (Index t = 0; t < count; ++t) {
      for (Index k = starts_[t], previous = -1; k < starts_[t + 1]; previous = columns[k++]) {
        if (columns[k] < 0 || columns[k] >= width) {
          throw py::value_error(message(name, " has column ", columns[k], " in row ", t,
                                        ", but only ", width, " columns"));
        }
        tidy &= columns[k] > previous;
        columns_[k] = static_cast<std::int32_t>(columns[k]);
      }
    }
  };
  if (py::isinstance<py::array_t<std::int32_t, py::array::c_style>>(indices)) {
    read_columns(static_cast<const std::int32_t*>(indices.data()));
  } else {
    read_columns(Indices(indices).data());
  }

  if (!tidy) {  // sort each row, and add up repeated columns
    std::vector<std::pair<std::int32_t, double>> row;
    tidy_values_.resize(columns_.size());
    for (Index t = 0, begin = 0, size = 0; t < count; ++t) {
      const Index end = starts_[t + 1];
      row.resize(end - begin);
      for (auto& entry : row) {
        entry = {columns_[begin], values[begin]};
        ++begin;
      }
      constexpr auto column_of = &std::pair<std::int32_t, double>::first;
      if (!std::ranges::is_sorted(row, {}, column_of)) std::ranges::sort(row, {}, column_of);
      for (std::int32_t previous = -1; const auto& [column, value] : row) {
        size += column != std::exchange(previous, column);
        columns_[size - 1] = column;
        tidy_values_[size - 1] += value;
      }
      starts_[t + 1] = size;
    }
    values = tidy_values_.data();
  }
  rows_.emplace(values, columns_.data(), starts_.data(), count, width);
  entries_ = static_cast<double>(starts_.back() + count);
}

bool PythonRows::overlaps(const py::array& array) const {
  return py::module_::import("numpy").attr("may_share_memory")(values_, array).cast<bool>();
}

Vector to_vector(py::handle source, const char* name) {
  const Array array = real_doubles(source, name, 1);
  return Eigen::Map<const Vector>(array.data(), array.size());
}

Matrix to_matrix(py::handle source, const char* name) {
  const Array array = real_doubles(source, name, 2);
  Matrix copy = large_matrix(array.shape(0), array.shape(1));
  std::copy_n(array.data(), array.size(), copy.data());
  return copy;
}

Array to_array(const VectorView& values) {
  Array array(values.size());
  Eigen::Map<Vector>(array.mutable_data(), values.size()) = values;
  return array;
}

Array to_array_2d(const MatrixView& values) {
  Array array({values.rows(), values.cols()});
  Eigen::Map<Matrix>(array.mutable_data(), values.rows(), values.cols()) = values;
  return array;
}

Array adopt_matrix(Matrix values) {
  auto* owned = new Matrix(std::move(values));
  const py::capsule owner(owned, [](void* matrix) { delete static_cast<Matrix*>(matrix); });
  return Array({owned->rows(), owned->cols()}, owned->data(), owner);
}

Array output_array(py::handle source, const char* name, Index rows, Index columns) {
  if (py::isinstance<Array>(source)) {
    auto array = py::reinterpret_borrow<Array>(source);
    if (readable_as<double>(array) && array.writeable() && array.ndim() == 2 &&
        array.shape(0) == rows && array.shape(1) == columns) {
      return array;
    }
  }
  throw py::value_error(message(name, " must be a writable, C-contiguous float64 array of shape (",
                                rows, ", ", columns, ")"));
}

py::dict fields_to_dict(Archive::Fields fields) {
  py::dict arrays;
  for (auto& [name, values] : fields) arrays[name.c_str()] = adopt_matrix(std::move(values));
  return arrays;
}

SavedFields::SavedFields(const py::dict& arrays) {
  Archive::Views views;
  for (const auto& [key, values] : arrays) {
    const auto name = key.cast<std::string>();
    const Array& array =
        held_.emplace_back(real_doubles(values, ("the saved field '" + name + "'").c_str(), 2));
    views.try_emplace(name, array.data(), array.shape(0), array.shape(1));
  }
  archive_ = Archive::loading_from(std::move(views));
}

}  // namespace varinorm::bindings
