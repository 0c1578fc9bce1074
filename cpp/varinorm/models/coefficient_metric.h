// A model's metric as its coefficients see it, in the user's units and with the intercept free:
//
//   U^-1 (M_ww - m m' / m_0) U^-1,   where U holds the units and (m_0, m) is M's first column.
#pragma once

#include "varinorm/norms/metric.h"

namespace varinorm {

class CoefficientMetric final : public Metric {
 public:
  CoefficientMetric(const Metric& metric, Vector units);

  Index dimension() const override { return units_.size(); }
  void multiply(const VectorView& x, VectorSpan out) const override;
  void solve(const VectorView& b, VectorSpan out) const override;
  bool compact() const override { return metric_.compact(); }
  std::optional<Vector> diagonal() const override;
  Vector map_spectrum(const VectorView& v, const SpectralChange& change) const override;

  const Vector& first_column() const;

 private:
  const Metric& metric_;
  Vector units_;
  mutable Vector padded_, image_, first_column_;
};

}  // namespace varinorm
