#include "bindings/models.h"

#include "bindings/module.h"

namespace varinorm::bindings {
namespace {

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

py::object learn(GuardedModel& self, py::handle x, py::handle y, py::handle weights,
                 py::handle order, bool progressive, bool shuffled) {
  const PythonRows rows(x, "X");
  const PythonColumn<double> targets(y, "y"), row_weights(weights, "sample_weight");
  const PythonColumn<std::int64_t> row_order(order, "order");
  if (!targets.values()) throw py::value_error("y must be a 1-D array of real numbers");
  Matrix scores;
  const double flops = 40 * rows.entries() + static_cast<double>(rows->count()) * self.row_flops;
  self.guard.run(flops, [&](const InterruptCheck& check) {
    if (progressive) scores.setZero(rows->count(), self.core.outputs());
    self.core.learn({*rows, *targets.values(), row_weights.values(), row_order.values(),
                     scores.data(), shuffled},
                    check);
  });
  return progressive ? py::object(adopt_matrix(std::move(scores))) : py::none();
}

Array scores(GuardedModel& self, py::handle x) {
  const PythonRows rows(x, "X");
  Matrix scores = self.guard.run(4 * rows.entries(), [&](const InterruptCheck& check) {
    return self.core.scores(*rows, rows.entries(), check);
  });
  return scores.rows() == 1 ? to_array_2d(scores) : adopt_matrix(std::move(scores));
}

// Through a copy, so that no two locks are ever held at once and `other` may be `self`.
void merge(GuardedModel& self, GuardedModel& other) {
  const double flops = std::pow(self.row_flops, 1.5);
  const auto copy =
      other.guard.run(flops, [&](const InterruptCheck&) { return other.core.copy(); });
  self.guard.run(flops, [&](const InterruptCheck&) { self.core.merge(*copy); });
}

std::unique_ptr<GuardedModel> make(Index features, Index classes, std::string loss,
                                   double parameter, std::string norm, Index sketch,
                                   const Domain* domain, bool fit_intercept, std::string method,
                                   Index horizon) {
  ModelOptions options{std::move(loss), parameter,     std::move(norm),   sketch,
                       nullptr,         fit_intercept, std::move(method), horizon};
  // These come before a set is made of that size.
  require_room(options, layout_for(options, features), features, 1);
  if (domain && features == 0) throw py::value_error("features must be at least 1 with a domain");
  if (domain) options.domain = domain->for_dimension(features);
  return std::make_unique<GuardedModel>(features, classes, std::move(options));
}

// A property that is read under the lock.
template <class Read>
auto locked(Read read) {
  return [read](GuardedModel& self) { return self.guard.run([&] { return read(self.core); }); };
}

}  // namespace

void register_models(py::module_& module) {
  using py::arg;
  module.def("heuristics", [] { return kHeuristicNames; });
  module.def(
      "switch_off", [](std::uint64_t mask) { switched_off = mask; },
      "For the ablation: bit i switches off the i-th of heuristics(), in the whole process.");
  py::class_<GuardedModel>(module, "LinearModel", py::module_local())
      .def(py::init(&make), arg("features"), arg("classes") = 0, py::kw_only(),
           arg("loss") = "squared", arg("parameter") = 0.0, arg("norm") = "auto", arg("sketch") = 0,
           arg("domain") = py::none(), arg("fit_intercept") = true, arg("method") = "mixture",
           arg("horizon") = 0)
      .def("learn", &learn, arg("X"), arg("y"), arg("weights") = py::none(),
           arg("order") = py::none(), arg("progressive") = false, arg("shuffled") = false)
      .def("scores", &scores, arg("X"))
      .def_property_readonly(
          "coef",
          [](GuardedModel& self) {
            return to_array_2d(self.guard.run([&] { return self.core.coefficients(); }));
          })
      .def_property_readonly(
          "intercept",
          [](GuardedModel& self) {
            return to_array(self.guard.run([&] { return self.core.intercepts(); }));
          })
      .def_property_readonly("rows", locked(std::mem_fn(&LinearModel::rows)))
      .def_property_readonly("skipped", locked(std::mem_fn(&LinearModel::skipped)))
      .def_property_readonly("features", locked(std::mem_fn(&LinearModel::features)))
      .def_property_readonly("classes", locked(std::mem_fn(&LinearModel::classes)))
      .def_property_readonly("outputs", locked(std::mem_fn(&LinearModel::outputs)))
      .def_property_readonly("form",
                             locked([](LinearModel& model) { return layout_name(model.layout()); }))
      .def_property_readonly("sketch", locked([](LinearModel& model) {
                               return sketch_size(model.options(), model.layout());
                             }))
      .def(
          "grow",
          [](GuardedModel& self, Index features, Index classes) {
            self.guard.run([&] {
              self.core.grow(features, classes);
              self.note_shape();
            });
          },
          arg("features"), arg("classes"))
      .def("__sizeof__", [](GuardedModel& self) { return static_cast<std::size_t>(self.bytes); })
      .def("merge", &merge, arg("other"))
      .def("state", [](GuardedModel& self) { return self.guard.export_state(self.core); })
      .def(
          "restore",
          [](GuardedModel& self, const py::dict& state) {
            self.guard.import_state(self.core, state);
            self.guard.run([&] { self.note_shape(); });
          },
          arg("state"));
}

}  // namespace varinorm::bindings
