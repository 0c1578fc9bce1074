// Norms that never change: those that a user hands to `project`, or to gradient descent.
#pragma once

#include <memory>

#include "varinorm/norms/metric.h"

namespace varinorm {

// M = diag(weights).
class DiagonalMetric final : public Metric {
 public:
  explicit DiagonalMetric(Vector weights) : weights_(std::move(weights)) {}

  Index dimension() const override { return weights_.size(); }
  void multiply(const VectorView& x, VectorSpan out) const override {
    out = x.cwiseProduct(weights_);
  }
  void solve(const VectorView& b, VectorSpan out) const override {
    out = b.cwiseQuotient(weights_);
  }
  std::optional<Vector> diagonal() const override { return weights_; }

 private:
  Vector weights_;
};

// A multiple of `matrix`, which has the same projections. Refuses one that is not symmetric and
// positive definite.
std::unique_ptr<Metric> fixed_metric(Matrix matrix, Index dimension);

}  // namespace varinorm
