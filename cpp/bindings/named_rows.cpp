// Single rows that come as dicts, as River's do. Going through NumPy would cost more than learning.
#include <algorithm>
#include <cmath>

#include "bindings/models.h"
#include "bindings/module.h"

namespace varinorm::bindings {
namespace {

// The entries of `x` whose names have a column in `places`, as one row.
class NamedRow {
 public:
  NamedRow(const py::dict& x, const py::dict& places, Index width)
      : width_(width), dense_(static_cast<Index>(x.size()) >= width), values_(dense_ ? width : 0) {
    std::vector<std::pair<std::int32_t, double>> entries;
    if (!dense_) entries.reserve(x.size());
    for (const auto& [name, value] : x) {
      PyObject* place = PyDict_GetItemWithError(places.ptr(), name.ptr());
      const Index column = place ? PyLong_AsSsize_t(place) : -1;
      if (column < 0 && PyErr_Occurred()) throw py::error_already_set();
      if (column < 0 || column >= width) {
        complete_ = false;
      } else if (dense_) {
        values_[column] = finite_number(name, value);
      } else {
        entries.emplace_back(static_cast<std::int32_t>(column), finite_number(name, value));
      }
    }
    std::ranges::sort(entries);
    columns_.reserve(entries.size());
    values_.reserve(entries.size());
    for (const auto& [column, value] : entries) {
      columns_.push_back(column);
      values_.push_back(value);
    }
    starts_[1] = std::ssize(values_);
  }

  bool complete() const { return complete_; }
  double entries() const { return static_cast<double>(values_.size()); }

  Rows rows() const {
    if (dense_) return {values_.data(), 1, width_, width_};
    return {values_.data(), columns_.data(), starts_, 1, width_};
  }

 private:
  static double finite_number(py::handle name, py::handle value) {
    const double number = PyFloat_AsDouble(value.ptr());
    if (std::isfinite(number) && (number != -1 || !PyErr_Occurred())) return number;
    PyErr_Clear();
    throw py::value_error(py::str("{!r} must be a finite number, not {!r}").format(name, value));
  }

  Index width_;
  bool dense_;
  std::vector<std::int32_t> columns_;
  std::vector<double> values_;
  std::int64_t starts_[2] = {0, 0};
  bool complete_ = true;
};

bool learn_named(GuardedModel& model, const py::dict& x, const py::dict& places, double target,
                 double weight) {
  const NamedRow row(x, places, model.core.features());
  if (!row.complete()) return false;
  const Rows rows = row.rows();
  model.guard.run(model.row_flops(), [&](const InterruptCheck&) {
    model.core.learn({rows, {&target, 1}, std::span<const double>(&weight, 1), std::nullopt});
  });
  return true;
}

py::list score_named(GuardedModel& model, const py::dict& x, const py::dict& places) {
  const NamedRow row(x, places, model.core.features());
  Matrix scores;
  model.guard.run([&] {
    scores.resize(1, model.core.outputs());
    model.core.scores(row.rows(), row.entries(), scores);
  });
  py::list result(scores.size());
  for (Index i = 0; i < scores.size(); ++i) result[i] = scores(0, i);
  return result;
}

}  // namespace

void register_named_rows(py::module_& module) {
  module.def("learn_named", &learn_named,
             "Learn the row x, unless one of its names has no place; say whether it was learned.");
  module.def("score_named", &score_named, "The scores of x. Names with no place are ignored.");
}

}  // namespace varinorm::bindings
