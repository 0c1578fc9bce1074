// Convex weights for a few experts, with no rate and no scale to set: the polynomial weights of
// Gaillard, Stoltz and van Erven (2014), with regrets floored at 0 so that a loser can return.
//
//   weight_k  is proportional to  R_k / (V_k + 1e-6 max V),
//
// where R_k sums the mixture's linearised regret to expert k, and V_k sums its squares.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/ensemble/lanes.h"

namespace varinorm {

class Mixer {
 public:
  const Lanes& weights() const { return weights_; }

  // An expert that is not `eligible` gets no weight. The first must be eligible.
  void update(Lanes regrets, const Lanes& eligible) {
    // One freak round must not settle the weights for good.
    const double size = regrets.square().maxCoeff(), limit = 4 * squares_.maxCoeff() + 1;
    if (size > limit) regrets *= std::sqrt(limit / size);
    regrets_ = (regrets_ + regrets).max(0.0) * eligible;
    squares_ += regrets.square();
    weigh();
  }

  // For an expert that has started again.
  void forget(Index expert) {
    regrets_[expert] = 0;
    weigh();
  }

  // As if all regrets so far had been this share of what they were.
  void fade(double share) {
    regrets_ *= share;
    squares_ *= share * share;
  }

  // Pools two records. All weight goes to `leader`, and `newcomer` starts with the worst.
  void merge(const Mixer& other, double rescale, Index leader, Index newcomer) {
    squares_ += rescale * rescale * other.squares_;
    squares_[newcomer] = squares_.maxCoeff();
    weights_ = only(leader);
    regrets_ = only(leader) * std::sqrt(squares_[leader]);
  }

  void transfer(const Archive& archive) {
    archive.field("weights", as_vector(weights_));
    archive.field("regrets", as_vector(regrets_));
    archive.field("squares", as_vector(squares_));
  }

 private:
  // The max V leaves out the last two experts. They can be far off for long, and would then
  // flatten the others' weights.
  static constexpr int kSteady = 6;
  static constexpr double kLeastSquares = 1e-12;

  // The first expert's small head start outweighs regrets that are only rounding errors.
  void weigh() {
    const double most = squares_.head<kSteady>().maxCoeff() + kLeastSquares;
    const Lanes claims = (regrets_ + only(0) * (1e-6 * std::sqrt(most))) / (squares_ + 1e-6 * most);
    weights_ = claims / claims.sum();
  }

  Lanes weights_ = only(0), regrets_ = Lanes::Zero(), squares_ = Lanes::Zero();
};

}  // namespace varinorm
