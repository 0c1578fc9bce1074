#include "bindings/domains.h"

#include "bindings/module.h"
#include "varinorm/domains/ball.h"
#include "varinorm/domains/box.h"
#include "varinorm/domains/convex_set.h"
#include "varinorm/domains/l1_ball.h"
#include "varinorm/domains/polytope.h"
#include "varinorm/domains/simplex.h"
#include "varinorm/learners/online_learner.h"
#include "varinorm/norms/fixed_metric.h"

namespace varinorm::bindings {
namespace {

using Set = std::unique_ptr<Domain>;

Vector checked_point(py::handle source, const char* name) {
  Vector point = to_vector(source, name);
  if (point.size() == 0) throw py::value_error(message(name, " must have at least one entry"));
  check_vector(point, point.size(), name);
  return point;
}

Array project(const Domain& domain, py::handle source, py::handle metric) {
  const Vector v = checked_point(source, "v");
  Matrix matrix = metric.is_none() ? Matrix() : to_matrix(metric, "metric");
  const bool euclidean = metric.is_none();
  const Set set = domain.for_dimension(v.size());
  Vector point;
  {
    std::optional<py::gil_scoped_release> released;
    if (matrix.size() + v.size() > 10'000) released.emplace();
    point = euclidean ? set->project(v, DiagonalMetric(Vector::Ones(v.size()))).point
                      : set->project(v, *fixed_metric(std::move(matrix), v.size())).point;
  }
  return to_array(point);
}

Set convex_set(py::object function) {
  return std::make_unique<ConvexSet>([shared = share(std::move(function))](const Vector& x) {
    const py::gil_scoped_acquire held;
    return returned_vector((*shared)(to_array(x)), x.size(), "the result of ConvexSet's function");
  });
}

}  // namespace

Vector returned_vector(py::handle result, Index dimension, const char* name) {
  Vector values = to_vector(result, name);
  check_vector(values, dimension, name);
  return values;
}

std::shared_ptr<py::object> share(py::object object) {
  return {new py::object(std::move(object)), [](py::object* owned) {
            const py::gil_scoped_acquire held;
            delete owned;
          }};
}

void register_domains(py::module_& module) {
  module.def("ball", [](double radius, py::handle center) -> Set {
    return std::make_unique<Ball>(radius,
                                  center.is_none() ? Vector() : checked_point(center, "center"));
  });
  module.def("box", [](py::handle lower, py::handle upper, bool any_dimension) -> Set {
    return std::make_unique<Box>(to_vector(lower, "lower"), to_vector(upper, "upper"),
                                 any_dimension);
  });
  module.def("simplex", [](double total) -> Set { return std::make_unique<Simplex>(total); });
  module.def("l1_ball", [](double radius) -> Set { return std::make_unique<L1Ball>(radius); });
  module.def("polytope", [](py::handle rows, py::handle limits, Index equalities) -> Set {
    return std::make_unique<Polytope>(to_matrix(rows, "A"), to_vector(limits, "b"), equalities);
  });
  module.def("convex_set", &convex_set);
  module.def("for_any_norm", [](const Domain& domain, Index dimension) -> Set {
    return std::make_unique<ConvexSet>(std::shared_ptr<Domain>(domain.for_dimension(dimension)));
  });
  module.def("project", &project);
  module.def("contains", [](const Domain& domain, py::handle source) {
    const Vector u = checked_point(source, "u");
    return domain.for_dimension(u.size())->contains(u);
  });
  register_norms(module);
  register_baselines(module);
}

}  // namespace varinorm::bindings
