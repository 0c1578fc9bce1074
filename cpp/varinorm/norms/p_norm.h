// |x|^2 = |x|_p^2 for 1 < p <= 2, or Theorem 6 over that base: |x|_p^2 + x' A x, with A = I + G.
// Half of either is (p - 1)-strongly convex. The dual exponent is q = p / (p - 1).
#pragma once

#include <memory>

#include "varinorm/norms/rowwise_norm.h"
#include "varinorm/stores/triangular_store.h"

namespace varinorm {

class PNorm final : public RowwiseNorm {
 public:
  PNorm(Index dimension, double p, bool full);

  double sigma() const override { return p_ - 1; }
  bool quadratic() const override { return false; }
  void multiply(const VectorView& x, VectorSpan out) const override;
  void solve(const VectorView& b, VectorSpan out) const override;

 private:
  void learn(const Vector& gradient) override;
  void quarter_matrix() override;
  void reset_matrix() override;
  void transfer_matrix(const Archive& archive) override;

  Vector solve_full(const Vector& b) const;

  double p_, q_;
  std::unique_ptr<TriangularStore> store_;  // A; null for the base norm alone
};

}  // namespace varinorm
