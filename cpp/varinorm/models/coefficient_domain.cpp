#include "varinorm/models/coefficient_domain.h"

#include "varinorm/models/coefficient_metric.h"

namespace varinorm {

Vector CoefficientDomain::units() const {
  return Vector::NullaryExpr(standardizer_.features(),
                             [&](Index i) { return standardizer_.coefficient_unit(i, 0); });
}

bool CoefficientDomain::contains(const VectorView& u) const {
  return domain_->contains(u.tail(standardizer_.features()).cwiseProduct(units()));
}

Projection CoefficientDomain::project(const VectorView& v, const Metric& metric) {
  const Index features = standardizer_.features();
  const Vector units = this->units();
  // A metric's overall size changes no projection, and near 1 it cannot overflow.
  const double size = units.maxCoeff();
  const CoefficientMetric reduced(metric, units / size);
  domain_->metric_replaced();
  const Projection nearest = domain_->project(v.tail(features).cwiseProduct(units), reduced);

  coefficients_ = nearest.point;
  Projection result{v, Vector::Zero(features + 1)};
  if (!nearest.normal.any()) return result;
  result.point.tail(features) = nearest.point.cwiseQuotient(units);
  result.normal.tail(features) = nearest.normal.cwiseProduct(units / size) / size;
  const Vector& first = reduced.first_column();
  result.point[0] += first.tail(features).dot((v - result.point).tail(features)) / first[0];
  return result;
}

}  // namespace varinorm
