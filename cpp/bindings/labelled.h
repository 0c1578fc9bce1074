// Rows with their targets and weights, from Python. Construct and destroy them with the GIL held.
#pragma once

#include "bindings/arrays.h"
#include "varinorm/base/labelled_rows.h"

namespace varinorm::bindings {

// A 1-D array, read in place if it has the right type already. None gives no values.
template <class Value>
class PythonColumn {
 public:
  PythonColumn(py::handle source, const char* name) {
    if (source.is_none()) return;
    if (PyList_CheckExact(source.ptr()) && from_list(source)) return;
    const bool in_place = Typed::check_(source);
    const auto array = in_place ? py::reinterpret_borrow<Typed>(source) : Typed::ensure(source);
    if (!array || array.ndim() != 1) {
      throw py::value_error(message(name, " must be a 1-D array of real numbers"));
    }
    values_.emplace(array.data(), array.size());
    owner_ = array;
  }

  const std::optional<std::span<const Value>>& values() const { return values_; }

 private:
  using Typed = py::array_t<Value, py::array::c_style>;

  // A few class indices are not worth an array. False unless they are all plain integers.
  bool from_list(py::handle list) {
    for (const py::handle item : py::reinterpret_borrow<py::list>(list)) {
      if (!PyLong_CheckExact(item.ptr())) return false;
      copies_.push_back(item.cast<Value>());
    }
    values_.emplace(copies_);
    return true;
  }

  std::vector<Value> copies_;
  py::object owner_;
  std::optional<std::span<const Value>> values_;
};

class PythonLabelledRows {
 public:
  PythonLabelledRows(py::handle x, py::handle y, py::handle weights)
      : rows_(x, "X"),
        width_(columns_of(y)),
        targets_(width_ ? y.attr("ravel")() : py::reinterpret_borrow<py::object>(y), "y"),
        weights_(weights, "sample_weight") {
    if (!targets_.values()) throw py::value_error("y must be a 1-D array of real numbers");
  }

  LabelledRows operator*() const {
    return {*rows_, *targets_.values(),        weights_.values(), std::nullopt, nullptr,
            false,  std::max<Index>(width_, 1)};
  }
  double entries() const { return rows_.entries(); }

 private:
  // 0 unless it is a 2-D array.
  static Index columns_of(py::handle y) {
    if (!py::isinstance<py::array>(y)) return 0;
    const auto array = py::reinterpret_borrow<py::array>(y);
    return array.ndim() == 2 ? array.shape(1) : 0;
  }

  PythonRows rows_;
  Index width_;
  PythonColumn<double> targets_, weights_;
};

}  // namespace varinorm::bindings
