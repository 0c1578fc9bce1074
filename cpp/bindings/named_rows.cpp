// Single rows that come as dicts, as River's do. Going through NumPy would cost more than learning.
#include <algorithm>
#include <cmath>

#include "bindings/models.h"
#include "bindings/module.h"

namespace varinorm::bindings {
namespace {

// The entries of `x` whose names have a column in `places`, as one row. A string has its column in
// `categories`, under its name and then itself.
class NamedRow {
 public:
  NamedRow(const py::dict& x, const py::dict& places, const py::dict& categories) {
    // A row with every name needs no sorting.
    const bool full = x.size() >= places.size() && categories.empty();
    std::vector<std::pair<std::int32_t, double>> entries;
    full ? values_.resize(places.size()) : entries.reserve(x.size());
    for (const auto& [name, value] : x) {
      const bool is_text = PyUnicode_Check(value.ptr());
      const double number = is_text ? 1 : PyFloat_AsDouble(value.ptr());
      if (!std::isfinite(number) || (number == -1 && PyErr_Occurred())) {
        PyErr_Clear();
        readable_ = false;
        return;
      }
      PyObject* place = PyDict_GetItemWithError((is_text ? categories : places).ptr(), name.ptr());
      if (is_text && place) place = PyDict_GetItemWithError(place, value.ptr());
      const Index column = place ? PyLong_AsSsize_t(place) : -1;
      if (column < 0 && PyErr_Occurred()) throw py::error_already_set();
      if (column < 0 || (full && column >= std::ssize(values_))) {
        (is_text ? readable_ : complete_) = false;
      } else if (full) {
        values_[column] = number;
      } else {
        entries.emplace_back(static_cast<std::int32_t>(column), number);
      }
    }
    std::ranges::sort(entries);
    columns_.reserve(entries.size());
    values_.reserve(entries.size());
    for (const auto& [column, value] : entries) {
      columns_.push_back(column);
      values_.push_back(value);
    }
  }

  bool readable() const { return readable_; }  // it has only finite numbers and known strings
  bool complete() const { return readable_ && complete_; }

  // Needs no GIL.
  Rows rows(Index width) {
    const Index count = starts_[1] = std::ssize(values_);
    if (columns_.empty() && count == width) return {values_.data(), 1, width, width};
    for (auto i = std::ssize(columns_); i < count; ++i)
      columns_.push_back(static_cast<std::int32_t>(i));
    if (count > 0 && columns_.back() >= width)
      throw std::invalid_argument("a name has a place beyond the model's features");
    return {values_.data(), columns_.data(), starts_, 1, width};
  }

 private:
  std::vector<std::int32_t> columns_;
  std::vector<double> values_;
  std::int64_t starts_[2] = {0, 0};
  bool readable_ = true, complete_ = true;
};

bool learn_named(GuardedModel& model, const py::dict& x, const py::dict& places,
                 const py::dict& categories, double target, double weight) {
  NamedRow row(x, places, categories);
  if (!row.complete()) return false;
  model.guard.run(model.row_flops, [&](const InterruptCheck&) {
    const Rows rows = row.rows(model.core.features());
    model.core.learn({rows, {&target, 1}, std::span<const double>(&weight, 1), std::nullopt});
    model.note_shape();
  });
  return true;
}

py::object score_named(GuardedModel& model, const py::dict& x, const py::dict& places,
                       const py::dict& categories) {
  NamedRow row(x, places, categories);
  if (!row.readable()) return py::none();
  const Matrix scores =
      model.guard.run([&] { return model.core.scores(row.rows(model.core.features()), 0); });
  py::list result(scores.size());
  for (Index i = 0; i < scores.size(); ++i) result[i] = scores(0, i);
  return result;
}

}  // namespace

void register_named_rows(py::module_& module) {
  module.def("learn_named", &learn_named,
             "Learn the row x, unless one of its names has no place; say whether it was learned.");
  module.def("score_named", &score_named,
             "The scores of x, or None unless it is readable. Names with no place are ignored.");
}

}  // namespace varinorm::bindings
