#include "varinorm/learners/bettor.h"

#include <cmath>
#include <numbers>
#include <stdexcept>

namespace varinorm {

BettingRule betting_rule_named(const std::string& name) {
  if (name == "ons") return BettingRule::kOns;
  if (name == "ftrl") return BettingRule::kFtrl;
  throw std::invalid_argument(message("bettor must be 'ons' or 'ftrl', got '", name, "'"));
}

void Bettor::double_endowment() {
  wealth_ += endowment_;
  endowment_ *= 2;
  unit_growth_ *= 2;
}

void Bettor::double_unit() {
  double_endowment();
  for (double* amount : {&wealth_, &endowment_, &removed_}) *amount /= 2;
}

double Bettor::regret_bound(double comparator) const {
  using std::numbers::e;
  const bool ons = rule_ == BettingRule::kOns;
  const double variance = ons ? coin_squares_ : 2.5 + 3 * coin_squares_;
  const double penalty =
      ons ? std::exp(kOnsCurvature / 8) * std::pow(1 + 4 * coin_squares_, 0.5 / kOnsCurvature)
          : std::sqrt(1 + 4 * coin_squares_);
  const double logarithm = std::log(e + comparator * unit_growth_ * penalty *
                                            std::max(2.0, std::sqrt(variance)) / (e * endowment_));
  double term = 2 * comparator * std::max(std::sqrt(variance * logarithm), 2 * logarithm);
  // Capped wealth is outside the proof, so the regret itself stands in.
  if (removed_ > 0) term = std::max(term, comparator * std::abs(coin_sum_) - wealth_ - removed_);
  return endowment_ + term;
}

void Bettor::transfer(const Archive& archive) {
  archive.field("wealth", wealth_);
  archive.field("fraction", fraction_);
  archive.field("removed", removed_);
  archive.field("unit_growth", unit_growth_);
  archive.field("coin_sum", coin_sum_);
  archive.field("coin_squares", coin_squares_);
  archive.field("slope_sum", slope_sum_);
  archive.field("slope_squares", slope_squares_);
}

}  // namespace varinorm
