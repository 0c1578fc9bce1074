// The scalar part of Algorithm 1. The point is start + multiplier * M^-1 theta: a bet on the
// direction x = -M^-1 theta / max(sqrt(2 (1 + S) / sigma), |theta|_*), with S the sum of |g|_*^2.
// Single rows, blocks and the linear models all play their rounds through this class.
#pragma once

#include <cmath>

#include "varinorm/learners/bettor.h"
#include "varinorm/norms/norm.h"

namespace varinorm {

class Stake {
 public:
  Stake(BettingRule rule, double endowment, double sigma = 1)
      : bettor_(rule, endowment), sigma_(sigma) {}

  double multiplier(double theta_dual_squared) const {
    return -bettor_.bet() / divisor(theta_dual_squared);
  }

  // The gradient's dual length is at most 1.
  void settle(const Outlook& round) {
    bettor_.settle(-round.alignment / divisor(round.theta_dual_squared));
    dual_sum_ += round.dual_squared;
  }

  // The bound on the regret against a point at this distance from the start.
  double regret_bound(double distance) const {
    return bettor_.regret_bound(distance) +
           distance * (std::sqrt(1 + dual_sum_) + std::sqrt(dual_sum_)) / std::sqrt(2 * sigma_);
  }

  const Bettor& bettor() const { return bettor_; }
  double dual_sum() const { return dual_sum_; }
  bool must_restart() const { return bettor_.must_restart(); }
  void double_endowment() { bettor_.double_endowment(); }
  void double_unit() { bettor_.double_unit(); }

  void reset() {
    bettor_.reset();
    dual_sum_ = 0;
  }

  void transfer(const Archive& archive) {
    bettor_.transfer(archive);
    archive.field("dual_sum", dual_sum_);
  }

 private:
  double divisor(double theta_dual_squared) const {
    return std::sqrt(std::max(2 * (1 + dual_sum_) / sigma_, theta_dual_squared));
  }

  Bettor bettor_;
  double sigma_, dual_sum_ = 0;
};

}  // namespace varinorm
