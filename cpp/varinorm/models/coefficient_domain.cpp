#include "varinorm/models/coefficient_domain.h"

namespace varinorm {
namespace {

// U^-1 (M_ww - m m' / m_0) U^-1, where U holds the units and (m_0, m) is M's first column.
class CoefficientMetric final : public Metric {
 public:
  CoefficientMetric(const Metric& metric, Vector units)
      : metric_(metric),
        units_(std::move(units)),
        padded_(metric.dimension()),
        image_(padded_.size()) {}

  Index dimension() const override { return units_.size(); }

  void multiply(const VectorView& x, VectorSpan out) const override {
    padded_ << 0, x.cwiseQuotient(units_);
    metric_.multiply(padded_, image_);
    const Vector& first = first_column();
    out = (image_ - image_[0] / first[0] * first).tail(dimension()).cwiseQuotient(units_);
  }

  void solve(const VectorView& b, VectorSpan out) const override {
    padded_ << 0, b.cwiseProduct(units_);
    metric_.solve(padded_, image_);
    out = image_.tail(dimension()).cwiseProduct(units_);
  }

  std::optional<Vector> diagonal() const override {
    const std::optional<Vector> whole = metric_.diagonal();
    if (!whole) return std::nullopt;
    return whole->tail(dimension()).cwiseQuotient(units_.cwiseAbs2());
  }

  const Vector& first_column() const {
    if (first_column_.size() == 0) {
      first_column_.resize(padded_.size());
      metric_.multiply(Vector::Unit(padded_.size(), 0), first_column_);
    }
    return first_column_;
  }

 private:
  const Metric& metric_;
  Vector units_;
  mutable Vector padded_, image_, first_column_;
};

}  // namespace

Vector CoefficientDomain::units() const {
  return Vector::NullaryExpr(scaler_.features(),
                             [&](Index i) { return scaler_.coefficient_unit(i); });
}

bool CoefficientDomain::contains(const VectorView& u) const {
  return domain_->contains(u.tail(scaler_.features()).cwiseProduct(units()));
}

Projection CoefficientDomain::project(const VectorView& v, const Metric& metric) {
  const Index features = scaler_.features();
  const Vector units = this->units();
  // A metric's overall size changes no projection, and near 1 it cannot overflow.
  const double size = units.maxCoeff();
  const CoefficientMetric reduced(metric, units / size);
  domain_->metric_replaced();
  const Projection nearest = domain_->project(v.tail(features).cwiseProduct(units), reduced);

  Projection result{v, Vector::Zero(features + 1)};
  if (!nearest.normal.any()) return result;
  result.point.tail(features) = nearest.point.cwiseQuotient(units);
  result.normal.tail(features) = nearest.normal.cwiseProduct(units / size) / size;
  const Vector& first = reduced.first_column();
  result.point[0] += first.tail(features).dot((v - result.point).tail(features)) / first[0];
  return result;
}

}  // namespace varinorm
