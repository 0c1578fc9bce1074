// One-dimensional coin betting: stake fraction * wealth on a coin s in [-1, 1], and lose s times
// the stake. The fraction is learned on the losses -ln(1 - fraction * s), within [-1/2, 1/2].
#pragma once

#include <algorithm>
#include <string>

#include "varinorm/base/archive.h"

namespace varinorm {

// Online Newton step (Cutkosky and Orabona 2018), or follow the regularised leader (Theorem 2).
enum class BettingRule { kOns, kFtrl };
BettingRule betting_rule_named(const std::string& name);

class Bettor {
 public:
  // Wealth grows exponentially on a one-sided stream, so it is capped at this multiple of the
  // first.
  static constexpr double kMostWealth = 1e30;

  Bettor(BettingRule rule, double endowment)
      : rule_(rule), endowment_(endowment), wealth_(endowment) {}

  double bet() const { return fraction_ * wealth_; }
  double wealth() const { return wealth_; }
  double fraction() const { return fraction_; }

  void settle(double coin) {
    const double lost = fraction_ * coin, slope = coin / (1 - lost);
    must_restart_ = lost > 0 && removed_ > 0;
    const double uncapped = wealth_ * (1 - lost);
    wealth_ = std::min(uncapped, kMostWealth * endowment_);
    removed_ += uncapped - wealth_;
    coin_sum_ += coin;
    coin_squares_ += coin * coin;
    slope_sum_ += slope;
    slope_squares_ += slope * slope;
    fraction_ = std::clamp(rule_ == BettingRule::kOns
                               ? fraction_ - slope / (kOnsCurvature * (1 + slope_squares_))
                               : -slope_sum_ / (5 + slope_squares_),
                           -0.5, 0.5);
  }

  // After a loss at the cap the proof no longer holds, and the owner must call `reset`.
  bool must_restart() const { return must_restart_; }
  void reset() { *this = Bettor(rule_, endowment_); }

  void double_endowment();
  // The unit of wealth doubles, and the endowment is topped up to match.
  void double_unit();

  // A bound on sum coin * (bet - y) for |y| = comparator, in the current unit.
  double regret_bound(double comparator) const;

  void transfer(const Archive& archive);

 private:
  static constexpr double kOnsCurvature = 0.45069385566594515;  // (2 - ln 3) / 2

  BettingRule rule_;
  double endowment_, wealth_, fraction_ = 0, removed_ = 0, unit_growth_ = 1;
  double coin_sum_ = 0, coin_squares_ = 0, slope_sum_ = 0, slope_squares_ = 0;
  bool must_restart_ = false;
};

}  // namespace varinorm
