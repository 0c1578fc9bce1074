// A norm given only by `multiply`, `solve` and `learn`. It need not be quadratic, and so plays one
// round at a time, with a fresh solve for the gradient and another for the leader.
#pragma once

#include "varinorm/norms/norm.h"

namespace varinorm {

class RowwiseNorm : public Norm {
 public:
  explicit RowwiseNorm(Index dimension) : Norm(dimension), row_(dimension), image_(dimension) {}

  std::span<const Outlook> preview(const Rows& gradients, double scale) final {
    gradients.copy(0, scale, row_);
    solve(row_, image_);
    outlooks_[0] = {row_.dot(image_), row_.dot(leader()), theta_dual_squared()};
    return outlooks_;
  }

  void commit(const VectorView& multipliers, double* leaders) final {
    learn(row_);  // it may fail, so it comes before any change
    account_leader(multipliers[0], leaders, 0);
    theta_ += row_;
    stale_ = true;
  }

 protected:
  virtual void learn(const Vector& gradient) = 0;

 private:
  Vector row_, image_;
};

}  // namespace varinorm
