#include "bindings/models.h"

#include <pybind11/stl.h>

#include <numeric>

#include "bindings/labelled.h"
#include "bindings/module.h"
#include "bindings/passes.h"
#include "varinorm/intervals/interval_model.h"
#include "varinorm/models/basis_model.h"

namespace varinorm::bindings {
namespace {

py::object learn(GuardedModel& self, py::handle x, py::handle y, py::handle weights,
                 py::handle order, bool progressive, bool shuffled) {
  const PythonLabelledRows given(x, y, weights);
  const PythonColumn<std::int64_t> row_order(order, "order");
  LabelledRows input = *given;
  input.order = row_order.values();
  input.shuffled = shuffled;
  Matrix scores;
  const double flops =
      40 * given.entries() + static_cast<double>(input.rows.count()) * self.row_flops;
  self.guard.run(flops + progressive * self.read_flops, [&](const InterruptCheck& check) {
    if (progressive) scores.setZero(input.rows.count(), self.core.outputs());
    input.scores = scores.data();
    self.core.learn(input, check);
    self.note_shape();
  });
  return progressive ? py::object(adopt_matrix(std::move(scores))) : py::none();
}

LinearModel& converging(GuardedModel& self) {
  if (!self.core.options().mixes()) throw py::value_error("this method has no batch fit");
  return self.core;
}

void fit(GuardedModel& self, py::handle x, py::handle y, py::handle weights, Index seed) {
  const PythonLabelledRows given(x, y, weights);
  const LabelledRows input = *given;
  LinearModel& model = converging(self);
  self.guard.run(
      self.core.options().basis != BasisKind::kLinear ? INFINITY : 1000 * given.entries(),
      [&](const InterruptCheck& check) {
        HeldRows shards(input, check);
        model.fit(shards, {.seed = seed, .start = {}}, check);
        self.note_shape();
      });
}

void fit_passes(GuardedModel& self, const py::function& measure, Index seed, Index passes,
                py::handle start) {
  const FitOptions options{seed, passes > 0 ? passes : FitOptions::kManyPasses,
                           start.is_none() ? Matrix() : to_matrix(start, "start")};
  LinearModel& model = converging(self);
  self.guard.run(INFINITY, [&](const InterruptCheck& check) {
    RowsElsewhere shards(measure);
    model.fit(shards, options, check);
    self.note_shape();
  });
}

BasisModel& with_basis(GuardedModel& self) {
  if (self.core.options().basis == BasisKind::kLinear) throw py::value_error("there is no basis");
  return static_cast<BasisModel&>(self.core.without_intervals());
}

void fix_basis(GuardedModel& self, const py::function& measure, Index seed) {
  BasisModel& model = with_basis(self);
  self.guard.run(INFINITY, [&](const InterruptCheck& check) {
    RowsElsewhere shards(measure);
    model.fix_basis(shards, seed, check);
    self.note_shape();
  });
}

// By feature, for the basis's inputs.
py::dict knots(GuardedModel& self) {
  BasisModel& model = with_basis(self);
  const Knots knots = self.guard.run([&] { return model.knots(); });
  py::dict by_feature;
  for (Index j = 0; j < knots.inputs(); ++j) {
    by_feature[py::int_(knots.columns()[j])] =
        to_array(Vector::NullaryExpr(knots.count(j), [&](Index k) { return knots.at(j, k); }));
  }
  return by_feature;
}

Array scores(GuardedModel& self, py::handle x) {
  const PythonRows rows(x, "X");
  Matrix scores = self.guard.run(
      4 * rows.entries() + self.read_flops,
      [&](const InterruptCheck& check) { return self.core.scores(*rows, rows.entries(), check); });
  return scores.rows() == 1 ? to_array_2d(scores) : adopt_matrix(std::move(scores));
}

Array standard_errors(GuardedModel& self, py::handle x, bool differences) {
  const PythonRows rows(x, "X");
  const RowKind kind = differences ? RowKind::kDifference : RowKind::kWhole;
  const Uncertainty found = self.guard.run(
      static_cast<double>(rows->count()) * self.row_flops + self.read_flops,
      [&](const InterruptCheck& check) { return self.core.uncertainty(*rows, kind, check); });
  return adopt_matrix(found.leverages.cwiseSqrt() * found.noises.transpose());
}

Array intervals(GuardedModel& self, py::handle x, double coverage) {
  if (!self.core.options().intervals) throw py::value_error("the model keeps no intervals");
  const PythonRows rows(x, "X");
  return adopt_matrix(self.guard.run(
      static_cast<double>(rows->count()) * self.row_flops + self.read_flops,
      [&](const InterruptCheck& check) {
        return static_cast<IntervalModel&>(self.core).intervals(*rows, coverage, check);
      }));
}

// Up to `most` of the rows that a basis keeps, in these columns alone.
Array kept_rows(GuardedModel& self, const std::vector<Index>& columns, Index most) {
  BasisModel& model = with_basis(self);
  return adopt_matrix(self.guard.run([&] {
    const Rows rows = model.kept_rows().rows(model.features());
    std::map<Index, Index> places;
    for (Index j = 0; const Index column : columns) places[column] = j++;
    Matrix cells = Matrix::Zero(std::min(most, rows.count()), std::ssize(columns));
    for (Index t = 0; t < cells.rows(); ++t) {
      rows.for_each(t * rows.count() / cells.rows(), [&](Index i, double cell) {
        if (const auto place = places.find(i); place != places.end())
          cells(t, place->second) = cell;
      });
    }
    return cells;
  }));
}

py::array_t<std::int64_t> choices(GuardedModel& self, py::handle x) {
  const PythonRows rows(x, "X");
  const auto chosen =
      self.guard.run(16 * rows.entries() + self.read_flops,
                     [&](const InterruptCheck& check) { return self.core.choices(*rows, check); });
  return py::array_t<std::int64_t>(std::ssize(chosen), chosen.data());
}

// Through a copy, so that no two locks are ever held at once and `other` may be `self`.
void merge(GuardedModel& self, GuardedModel& other, py::handle classes) {
  const PythonColumn<std::int64_t> given(classes, "classes");
  const double flops = std::pow(self.row_flops, 1.5);
  const auto copy =
      other.guard.run(flops, [&](const InterruptCheck&) { return other.core.copy(); });
  std::vector<std::int64_t> same(copy->classes());
  std::iota(same.begin(), same.end(), 0);
  self.guard.run(flops, [&](const InterruptCheck&) {
    self.core.merge(*copy, given.values().value_or(same));
    self.note_shape();
  });
}

std::unique_ptr<GuardedModel> make(Index features, Index classes, std::string loss,
                                   std::vector<double> parameters, std::string norm, Index sketch,
                                   const Domain* domain, bool fit_intercept, std::string method,
                                   Index horizon, Index basis, Index basis_size, Index targets,
                                   bool intervals, bool single) {
  ModelOptions options{std::move(loss),
                       std::move(parameters),
                       std::move(norm),
                       sketch,
                       nullptr,
                       fit_intercept,
                       std::move(method),
                       horizon,
                       static_cast<BasisKind>(std::clamp<Index>(basis, 0, 2)),
                       basis_size,
                       targets,
                       intervals,
                       single};
  // These come before a set is made of that size.
  if (!options.solves() || features < 0)
    require_room(options, layout_for(options, features, 0), features, options.outputs(0));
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
           arg("loss") = "squared", arg("parameters") = std::vector{0.0}, arg("norm") = "auto",
           arg("sketch") = 0, arg("domain") = py::none(), arg("fit_intercept") = true,
           arg("method") = "mixture", arg("horizon") = 0, arg("basis") = 0, arg("basis_size") = 0,
           arg("targets") = 1, arg("intervals") = false, arg("single") = false)
      .def("learn", &learn, arg("X"), arg("y"), arg("weights") = py::none(),
           arg("order") = py::none(), arg("progressive") = false, arg("shuffled") = false)
      .def("fit", &fit, arg("X"), arg("y"), arg("weights") = py::none(), arg("seed") = 0)
      .def("fit_passes", &fit_passes, arg("measure"), arg("seed") = 0, arg("passes") = 0,
           arg("start") = py::none())
      .def_property_readonly("converges",
                             [](GuardedModel& self) { return self.core.options().mixes(); })
      .def_property_readonly("absent_class", locked([](LinearModel& model) {
                               return model.absent_class().value_or(-1);
                             }))
      .def_property_readonly("basis_columns", locked(std::mem_fn(&LinearModel::basis_columns)))
      .def("fix_basis", &fix_basis, arg("measure"), arg("seed") = 0)
      .def("knots", &knots)
      .def("kept_rows", &kept_rows, arg("columns"), arg("most"))
      .def("standard_errors", &standard_errors, arg("X"), arg("differences") = false)
      .def("intervals", &intervals, arg("X"), arg("coverage"))
      .def("column_moments",
           [](GuardedModel& self) {
             return adopt_matrix(self.guard.run([&] { return self.core.column_moments(); }));
           })
      .def("choices", &choices, arg("X"))
      .def("scores", &scores, arg("X"))
      .def_property_readonly(
          "coef",
          [](GuardedModel& self) {
            return to_array_2d(self.guard.run(self.read_flops, [&](const InterruptCheck& check) {
              return self.core.coefficients(check);
            }));
          })
      .def_property_readonly(
          "intercept",
          [](GuardedModel& self) {
            return to_array(self.guard.run(self.read_flops, [&](const InterruptCheck& check) {
              return self.core.intercepts(check);
            }));
          })
      .def_property_readonly("rows", locked(std::mem_fn(&LinearModel::rows)))
      .def_property_readonly("skipped", locked(std::mem_fn(&LinearModel::skipped)))
      .def_property_readonly("features", locked(std::mem_fn(&LinearModel::features)))
      .def_property_readonly("classes", locked(std::mem_fn(&LinearModel::classes)))
      .def_property_readonly("outputs", locked(std::mem_fn(&LinearModel::outputs)))
      .def_property_readonly(
          "form", locked([](LinearModel& model) { return layout_name(model.shape().layout); }))
      .def_property_readonly("sketch",
                             locked([](LinearModel& model) { return model.shape().sketch; }))
      .def_property_readonly("precision", locked([](LinearModel& model) {
                               constexpr const char* kNames[] = {"double", "single", "widened",
                                                                 "hampered", "redone"};
                               return kNames[static_cast<int>(model.shape().precision)];
                             }))
      .def_property_readonly("block",
                             locked([](LinearModel& model) { return model.shape().block; }))
      .def(
          "grow",
          [](GuardedModel& self, Index features, Index classes) {
            self.guard.run([&] {
              self.core.grow(features, classes);
              self.note_shape();
            });
          },
          arg("features"), arg("classes"))
      .def("__sizeof__", locked([](LinearModel& model) {
             return static_cast<std::size_t>(8 * state_doubles(model.options(), model.shape(),
                                                               model.features(), model.outputs()));
           }))
      .def(
          "renumber",
          [](GuardedModel& self, py::handle places) {
            const PythonColumn<std::int64_t> given(places, "places");
            self.guard.run(std::pow(self.row_flops, 1.5), [&](const InterruptCheck&) {
              self.core.renumber(given.values().value());
            });
          },
          arg("places"))
      .def("merge", &merge, arg("other"), arg("classes") = py::none())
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
