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

  py::object owner_;
  std::optional<std::span<const Value>> values_;
};

// A model may grow between the reading of its shape and the taking of its lock.
void require_outputs(const LinearModel& model, Index outputs) {
  if (model.outputs() != outputs) throw std::runtime_error("the model grew during this call");
}

void learn(GuardedModel& self, py::handle x, py::handle y, py::handle weights, py::handle order,
           py::handle scores_out, bool stationary) {
  const PythonRows rows(x, "X");
  const PythonColumn<double> targets(y, "y"), row_weights(weights, "sample_weight");
  const PythonColumn<std::int64_t> row_order(order, "order");
  if (!targets.values()) throw py::value_error("y must be a 1-D array of real numbers");
  const Index outputs = self.core.outputs();
  double* scores = nullptr;
  if (!scores_out.is_none()) {
    Array out = output_array(scores_out, "scores_out", rows->count(), outputs);
    if (rows.overlaps(out)) throw py::value_error("scores_out must not share memory with X");
    scores = out.mutable_data();
  }
  const double flops = 40 * rows.entries() + static_cast<double>(rows->count()) * self.row_flops();
  self.guard.run(flops, [&](const InterruptCheck& check) {
    require_outputs(self.core, outputs);
    self.core.learn(
        {*rows, *targets.values(), row_weights.values(), row_order.values(), scores, stationary},
        check);
  });
}

Array scores(GuardedModel& self, py::handle x) {
  const PythonRows rows(x, "X");
  const Index outputs = self.core.outputs();
  Array result({rows->count(), outputs});
  Eigen::Map<Matrix> out(result.mutable_data(), rows->count(), outputs);
  self.guard.run(2 * rows.entries() * static_cast<double>(outputs),
                 [&](const InterruptCheck& check) {
                   require_outputs(self.core, outputs);
                   self.core.scores(*rows, rows.entries(), out, check);
                 });
  return result;
}

// Through a copy, so that no two locks are ever held at once and `other` may be `self`.
void merge(GuardedModel& self, GuardedModel& other) {
  const double flops = self.row_flops() * static_cast<double>(self.core.features());
  const auto copy =
      other.guard.run(flops, [&](const InterruptCheck&) { return other.core.copy(); });
  self.guard.run(flops, [&](const InterruptCheck&) { self.core.merge(*copy); });
}

std::unique_ptr<GuardedModel> make(Index features, Index classes, std::string loss,
                                   double parameter, std::string norm, Index sketch,
                                   const Domain* domain, bool fit_intercept, std::string method) {
  ModelOptions options{std::move(loss), parameter,     std::move(norm),  sketch,
                       nullptr,         fit_intercept, std::move(method)};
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
  py::class_<GuardedModel>(module, "LinearModel", py::module_local())
      .def(py::init(&make), arg("features"), arg("classes") = 0, py::kw_only(),
           arg("loss") = "squared", arg("parameter") = 0.0, arg("norm") = "auto", arg("sketch") = 0,
           arg("domain") = py::none(), arg("fit_intercept") = true, arg("method") = "mixture")
      .def("learn", &learn, arg("X"), arg("y"), arg("weights") = py::none(),
           arg("order") = py::none(), arg("scores_out") = py::none(), arg("stationary") = false)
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
            self.guard.run([&] { self.core.grow(features, classes); });
          },
          arg("features"), arg("classes"))
      .def("merge", &merge, arg("other"))
      .def("state", [](GuardedModel& self) { return self.guard.export_state(self.core); })
      .def(
          "restore",
          [](GuardedModel& self, const py::dict& state) {
            self.guard.import_state(self.core, state);
          },
          arg("state"));
}

}  // namespace varinorm::bindings
