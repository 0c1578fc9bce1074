// Convex weights for a few experts, with no rate and no scale to set: the polynomial weights
// (ML-Poly) of Gaillard, Stoltz and van Erven (2014),
//
//   weight_k  is proportional to  max(R_k - 1.5 sqrt(V_k), 0) / V_k,
//
// where R_k sums the mixture's linearised regret to expert k, and V_k sums its squares. R_k stops
// at 0, so that a loser can return. The deduction leaves the weight with the first expert, which
// is spared it, until another leads by more than chance.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/ensemble/lanes.h"
#include "varinorm/features/heuristics.h"

namespace varinorm {

template <class Values>
class MlPoly {
 public:
  // Only the first expert and those marked `eligible` can get any weight.
  explicit MlPoly(const Values& eligible) {
    const double deduction = uses(Heuristic::significance) ? 1.5 : 0;
    handicaps_ = (eligible > 0).select(Values::Constant(deduction), 1e100);
    handicaps_[0] = -1e-3;  // so that some weight is always positive
  }

  const Values& weights() const { return weights_; }

  // The regrets since the last `reweigh` count as one round's.
  void observe(const Values& regrets) { pending_ += regrets; }
  EIGEN_ALWAYS_INLINE void reweigh() {
    regrets_ = (regrets_ + pending_).max(0.0);
    squares_ += pending_.square();
    pending_.setZero();
    weigh();
  }

  // For the experts, marked by 1, that have started again.
  void forget(const Values& experts) {
    regrets_ *= 1 - experts;
    pending_ *= 1 - experts;
    weigh();
  }

  // Gives the first expert all the weight.
  void stand_down() {
    regrets_ = pending_ = Values::Zero();
    weights_ = first_alone();
  }

  // As if all regrets so far had been this multiple of what they were.
  void scale(double factor) {
    regrets_ *= factor;
    pending_ *= factor;
    squares_ *= factor * factor;
  }

  void transfer(const Archive& archive) {
    archive.field("weights", as_vector(weights_));
    archive.field("regrets", as_vector(regrets_));
    archive.field("pending", as_vector(pending_));
    archive.field("squares", as_vector(squares_));
  }

 private:
  static Values first_alone() { return only(0).head<Values::SizeAtCompileTime>(); }

  // An expert that is the mixture has no regrets, so V gets a floor; its least value outweighs
  // regrets that are only rounding errors.
  EIGEN_ALWAYS_INLINE void weigh() {
    const Values squares = squares_ + 1e-6 * (squares_.maxCoeff() + 1e-12);
    const Values claims = (regrets_ - handicaps_ * squares.sqrt()).max(0.0) / squares;
    weights_ = claims / claims.sum();
  }

  Values handicaps_;
  Values weights_ = first_alone(), regrets_ = Values::Zero(), pending_ = Values::Zero(),
         squares_ = Values::Zero();
};

}  // namespace varinorm
