#include "bindings/learners.h"

#include <pybind11/stl.h>

#include "bindings/module.h"

namespace varinorm::bindings {
namespace {

struct GuardedCertified : GuardedLearner {
  using GuardedLearner::GuardedLearner;
  CertifiedLearner& certified() { return static_cast<CertifiedLearner&>(*core); }
};

// Runs `job` and returns the point after it, under one hold of the lock.
template <class Job>
Array point_after(GuardedLearner& self, const Job& job) {
  const Index dimension = self.core->dimension();
  Array point(dimension);
  const Eigen::Map<Vector> out(point.mutable_data(), dimension);
  self.guard.run(self.row_flops + static_cast<double>(dimension), [&](const InterruptCheck&) {
    job();
    self.core->point(Eigen::Map<Vector>(out));
  });
  return point;
}

Array step(GuardedLearner& self, py::handle gradient) {
  const PythonRows row(gradient, "the gradient", PythonRows::kVector);
  return point_after(self, [&] {
    double loss;
    self.core->run(*row, &loss, nullptr);
  });
}

Array run(GuardedLearner& self, py::handle gradients, py::handle points) {
  const PythonRows rows(gradients, "gradients");
  double* recorded = nullptr;
  if (!points.is_none()) {
    Array out = output_array(points, "points", rows->count(), self.core->dimension());
    if (rows.overlaps(out)) throw py::value_error("points must not share memory with gradients");
    recorded = out.mutable_data();
  }
  Array losses(rows->count());
  double* out = losses.mutable_data();
  self.guard.run(10 * rows.entries() + static_cast<double>(rows->count()) * self.row_flops,
                 [&](const InterruptCheck& check) { self.core->run(*rows, out, recorded, check); });
  return losses;
}

std::unique_ptr<GuardedCertified> make_certified(Index dimension, py::handle norm,
                                                 const Domain* domain,
                                                 std::optional<double> lipschitz,
                                                 std::optional<double> wealth, py::handle start,
                                                 Index sketch, const std::string& bettor,
                                                 const std::string& reduction, bool single) {
  LearnerOptions options{
      lipschitz, wealth, {}, betting_rule_named(bettor), reduction_named(reduction), single};
  if (!start.is_none()) {
    options.start = to_vector(start, "start");
    check_vector(options.start, dimension, "start");
  }
  const std::string name = py::isinstance<py::str>(norm) ? norm.cast<std::string>() : "";
  const NormChoice choice =
      py::isinstance<py::str>(norm) ? NormChoice(name) : NormChoice(norm.cast<NormMaker&>().make);
  const bool linear_time = !domain && (name == "diagonal" || name == "euclidean");
  const auto size = static_cast<double>(dimension);
  return std::make_unique<GuardedCertified>(
      make_learner(dimension, choice, domain, sketch, options),
      200 + (linear_time ? 0 : 3 * size * size));
}

py::list states(GuardedCertified& self) {
  py::list tuples;
  for (const auto& state : self.guard.run([&] { return self.certified().states(); })) {
    const py::object scale = state.scale.size() == 0 ? py::object(py::none())
                             : state.shares_scale    ? py::cast(state.scale[0])
                                                     : py::object(to_array(state.scale));
    tuples.append(py::make_tuple(state.wealth, state.fraction, scale, state.dual_sum, state.dropped,
                                 state.clipped, state.restarts));
  }
  return tuples;
}

}  // namespace

void register_learners(py::module_& module) {
  py::class_<NormMaker>(module, "NormMaker", py::module_local());
  py::class_<Domain>(module, "Domain", py::module_local());

  py::class_<GuardedLearner>(module, "OnlineLearner", py::module_local())
      .def("step", &step, py::arg("g"),
           "Learn from one gradient, dense or sparse, and return the next point.")
      .def("run", &run, py::arg("gradients"), py::arg("points") = py::none(),
           "Play the rows as successive rounds, and return each loss <g_t, w_t>.\n\n"
           "`points`, a float64 array of the same shape, also gets each point played.")
      .def_property_readonly(
          "point", [](GuardedLearner& self) { return point_after(self, [] {}); },
          "The point to play now, as a new array.")
      .def_property_readonly("dim", [](GuardedLearner& self) { return self.core->dimension(); })
      .def_property_readonly(
          "rounds",
          [](GuardedLearner& self) { return self.guard.run([&] { return self.core->rounds(); }); },
          "The number of rounds completed.")
      .def(
          "regret",
          [](GuardedLearner& self, py::handle u) {
            const Vector comparator = to_vector(u, "u");
            return self.guard.run([&] { return self.core->regret(comparator); });
          },
          py::arg("u"), "The sum of <g_t, w_t - u>, which bounds the regret of any convex loss.")
      .def("_export", [](GuardedLearner& self) { return self.guard.export_state(*self.core); })
      .def("_import", [](GuardedLearner& self, const py::dict& arrays) {
        self.guard.import_state(*self.core, arrays);
      });

  py::class_<GuardedCertified, GuardedLearner>(module, "Learner", py::module_local())
      .def(py::init(&make_certified))
      .def_property_readonly(
          "average",
          [](GuardedCertified& self) {
            return to_array(self.guard.run([&] { return self.certified().average(); }));
          },
          "The plain mean of the points played.")
      .def_property_readonly(
          "estimate",
          [](GuardedCertified& self) {
            return to_array(self.guard.run([&] { return self.certified().estimate(); }));
          },
          "The answer for stochastic optimisation: a mean that favours the recent points.")
      .def(
          "regret_bound",
          [](GuardedCertified& self, py::handle u) {
            const Vector comparator = to_vector(u, "u");
            return self.guard.run(self.row_flops, [&](const InterruptCheck&) {
              return self.certified().regret_bound(comparator);
            });
          },
          py::arg("u"), "The proven bound on `regret(u)`, with explicit constants.")
      .def("_states", &states);
}

}  // namespace varinorm::bindings
