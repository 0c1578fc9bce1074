#include "bindings/domains.h"
#include "bindings/learners.h"
#include "varinorm/base/memory.h"
#include "varinorm/learners/adagrad.h"
#include "varinorm/learners/coin_bettor.h"
#include "varinorm/learners/gradient_descent.h"

namespace varinorm::bindings {
namespace {

struct GuardedBaseline : GuardedLearner {
  using GuardedLearner::GuardedLearner;
};

// `rate` is a number or, for gradient descent, a matrix. Python has checked it.
std::unique_ptr<GuardedBaseline> make_baseline(const std::string& method, Index dimension,
                                               py::handle rate, py::handle inverse,
                                               const Domain* domain) {
  const auto size = static_cast<double>(dimension);
  require_memory(8 * size, dimension, "use fewer dimensions");
  const bool is_number = py::isinstance<py::float_>(rate), full = method == "full";
  const double number = is_number ? rate.cast<double>() : 1;
  const double row_flops = 100 + (domain || full || !is_number ? 3 * size * size : 0);
  if (full || method == "diagonal") {
    return std::make_unique<GuardedBaseline>(
        std::make_unique<AdaGrad>(dimension, number, domain, full), row_flops);
  }
  GradientDescent::Rate rule{number, method == "adaptive", method == "lazy", {}, {}};
  if (!is_number) rule.matrix = to_matrix(rate, "rate");
  if (!inverse.is_none()) rule.inverse = to_matrix(inverse, "rate");
  return std::make_unique<GuardedBaseline>(
      std::make_unique<GradientDescent>(dimension, std::move(rule), domain), row_flops);
}

// Its calls keep the GIL, which is all the locking that it needs.
void register_coin_bettor(py::module_& module) {
  py::class_<CoinBettor>(module, "CoinBettor", py::module_local())
      .def(py::init([](double wealth, const std::string& rule) {
        return CoinBettor(betting_rule_named(rule), wealth);
      }))
      .def_property_readonly(
          "point", [](const CoinBettor& self) { return self.bettor().bet(); },
          "The number to play now: fraction * wealth.")
      .def_property_readonly("wealth",
                             [](const CoinBettor& self) { return self.bettor().wealth(); })
      .def_property_readonly("fraction",
                             [](const CoinBettor& self) { return self.bettor().fraction(); })
      .def_property_readonly("rounds", &CoinBettor::rounds)
      .def(
          "step",
          [](CoinBettor& self, double gradient) {
            self.run(Eigen::Map<Vector>(&gradient, 1));
            return self.bettor().bet();
          },
          py::arg("g"), "Learn from one gradient in [-1, 1], and return the next point.")
      .def(
          "run",
          [](CoinBettor& self, py::handle gradients) {
            Vector values = to_vector(gradients, "gradients");
            self.run(values);
            return to_array(values);
          },
          py::arg("gradients"), "Play the gradients in turn, and return each loss g_t * w_t.")
      .def("regret", &CoinBettor::regret, py::arg("u"), "The sum of g_t * (w_t - u).")
      .def("regret_bound", &CoinBettor::regret_bound, py::arg("u"),
           "The proven bound on `regret(u)`.")
      .def("_export",
           [](CoinBettor& self) {
             Archive::Fields fields;
             self.transfer(Archive::saving_to(fields));
             return fields_to_dict(std::move(fields));
           })
      .def("_import", [](CoinBettor& self, const py::dict& arrays) {
        self.transfer(SavedFields(arrays).archive());
      });
}

}  // namespace

void register_baselines(py::module_& module) {
  py::class_<GuardedBaseline, GuardedLearner>(module, "Baseline", py::module_local())
      .def(py::init(&make_baseline));
  register_coin_bettor(module);
}

}  // namespace varinorm::bindings
