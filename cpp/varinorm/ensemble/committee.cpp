#include "varinorm/ensemble/committee.h"

#include <cmath>
#include <utility>

namespace varinorm {
namespace {

using simd::line;

// A tracker's gain is whatever makes its typical step remove this share of the residual.
const Lanes kTrackingRates{0, 0, 0, 0.01, 0.08, 0.5, 0, 0};
const Lanes kLeastGains{1, 3, 20, 1, 1, 1, 1, 1};
constexpr double kLeverageWindow = 64;
constexpr double kLeastLeverage = 1e-15;
constexpr double kEpochGrowth = 1.25, kLeastEpoch = 16, kFadeSlack = 4;

// The lanes of the probes: the blend with each of three levels, the first of which stays 0; the
// model itself; and the blend shrunk by its uncertainty.
constexpr Index kBlend = 0, kModel = 3, kModerated = 4;
const Lanes kLevelRates{0, 0.2, 1, 0, 0, 0, 0, 0};
const Lanes kLevelSeats{1, 1, 1, 0, 0, 0, 0, 0};

// MacKay's approximation: a logit of variance v acts like one shrunk by sqrt(1 + pi v / 8).
double moderation(double dual) { return 1 / std::sqrt(1 + 0.4 * dual); }

}  // namespace

Matrix with_outputs(const MatrixView& values, Index width, Index outputs) {
  Matrix grown = Matrix::Zero(values.rows(), width * outputs);
  if (values.cols() == width && outputs > 1) {
    grown.leftCols(width) = -0.5 * values;
    grown.middleCols(width, width) = 0.5 * values;
  } else {
    grown.leftCols(values.cols()) = values;
  }
  return grown;
}

Committee::Committee(const Loss& loss, Index outputs, bool follows_levels)
    : loss_(loss),
      follows_levels_(follows_levels),
      inverse_gains_(kLeastGains.inverse()),
      inverse_rates_(kTrackingRates.max(1e-100).inverse()),
      levels_(OutputLanes::Zero(kSeats, outputs)) {
  resize_scratch();
}

void Committee::resize_scratch() {
  for (OutputLanes* scratch : {&experts_, &probes_, &at_experts_.slopes, &at_probes_.slopes}) {
    scratch->setZero(kSeats, outputs());
  }
}

void Committee::fix_gain(Index seat, double gain) {
  inverse_gains_[seat] = 1 / gain;
  inverse_rates_[seat] = inverse_rates_[0];
}

Lanes Committee::blend() const {
  Lanes blend = mixer_.weights();
  blend[kAveraged] += blend[kAverage];
  blend[kAverage] *= decay_;
  blend[kBettor] *= stake_.multiplier(theta_dual_squared_);
  return blend;
}

double Committee::play(const double* stored, const Lanes& duals, const Example& example,
                       double* prediction, double* steps) {
  const double dual = duals[0], weight = example.weight;
  const Lanes factors = newton_seats() + only(kAverage) * decay_ +
                        only(kBettor) * stake_.multiplier(theta_dual_squared_);
  const Lanes shrink =
      (1 - only(kModerated)) + only(kModerated) * (loss_.classifies() ? moderation(dual) : 1);
  for (Index k = 0; k < outputs(); ++k, stored += kSeats) {
    const Lanes scores = line(stored) * factors + only(kAverage) * stored[kAveraged];
    const double blended = (scores * mixer_.weights()).sum(), added = level(k);
    experts_.col(k) = scores;
    probes_.col(k) = blended * shrink + levels_.col(k) + only(kModel) * added;
    prediction[k] = blended + added;
  }
  stored -= kSeats * outputs();

  const double curvature =
      weight * (example.anchor ? expand_about_anchor(example, dual) : differentiate(example, dual));
  // The classes share M, which takes the mean of the Hessian's non-zero eigenvalues.
  const double shared = outputs() > 1 ? curvature / static_cast<double>(outputs() - 1) : curvature;
  rounds_ += 1;
  curvature_sum_ += shared;
  leverage_ +=
      (curvature * dual / (1 + shared * dual) - leverage_) / std::min(rounds_, kLeverageWindow);

  // The implicit step: -gain * slope / (1 + gain * damping * x'p).
  const Lanes inverse_gains =
      inverse_gains_.min(std::max(leverage_, kLeastLeverage) * inverse_rates_);
  const Lanes rates =
      -weight / (inverse_gains + weight * duals * at_experts_.damping) * newton_seats();
  const double to_average = -1 / decay_;
  Lanes regrets = Lanes::Zero();
  for (Index k = 0; k < outputs(); ++k) {
    const Lanes step = rates * at_experts_.slopes.col(k);
    line(steps + k * kSeats) = step + only(kAverage) * (to_average * step[kAveraged]);
    regrets += at_probes_.slopes(kBlend, k) * (probes_(kBlend, k) - experts_.col(k));
  }
  // The average weighs round t by t + 1.
  decay_ *= rounds_ / (rounds_ + 2);

  mixer_.update(weight * regrets, Lanes::Ones());
  follow_levels(example);
  fade_regrets(weight * at_probes_.slope_squares[kBlend]);
  bet(stored, duals[kBettor], weight, steps);
  return shared;
}

double Committee::differentiate(const Example& example, double dual) {
  loss_.observe(probes_(kBlend, 0) - example.target);
  loss_.evaluate(experts_, example.target, at_experts_);
  loss_.evaluate(probes_, example.target, at_probes_);
  return shared_curvature(dual);
}

// For classes, half the expected and half the observed squared slope: M then grows on a confident
// mistake, where the Hessian vanishes. A far-out row that is classed rightly pins little down.
double Committee::shared_curvature(double dual) const {
  if (!loss_.classifies()) return 1;
  return 0.5 *
         (at_probes_.hessian[kModerated] / (1 + 0.1 * dual) + at_probes_.slope_squares[kBlend]);
}

double Committee::expand_about_anchor(const Example& example, double dual) {
  OutputLanes anchor(kSeats, outputs());
  for (Index k = 0; k < outputs(); ++k) {
    anchor.col(k).setConstant(example.anchor[k]);
    anchor(kModerated, k) *= moderation(dual);
  }
  loss_.observe(example.anchor[0] - example.target);
  loss_.evaluate(anchor, example.target, at_probes_);
  const double curvature = shared_curvature(dual);
  const double each = curvature / static_cast<double>(std::max<Index>(outputs() - 1, 1));
  for (Index k = 0; k < outputs(); ++k) {
    const double slope = at_probes_.slopes(kBlend, k);
    at_experts_.slopes.col(k) = slope + each * (experts_.col(k) - example.anchor[k]);
    at_probes_.slopes.col(k) = slope + each * (probes_.col(k) - example.anchor[k]);
  }
  at_experts_.damping = at_probes_.damping.setConstant(std::max(curvature, each));
  return curvature;
}

// Once the loss has fallen far, the first rounds' regrets would hold the weights for good. So after
// each epoch they are scaled down to the size that they would have now.
void Committee::fade_regrets(double slope_squares) {
  epoch_squares_ += slope_squares;
  if (rounds_ < kEpochGrowth * epoch_start_ + kLeastEpoch) return;
  const double fair = kFadeSlack * epoch_squares_ * epoch_start_ / (rounds_ - epoch_start_);
  if (fair < earlier_squares_) {
    mixer_.fade(fair / earlier_squares_);
    level_mixer_.fade(fair / earlier_squares_);
    earlier_squares_ = fair;
  }
  earlier_squares_ += std::exchange(epoch_squares_, 0);
  epoch_start_ = rounds_;
}

void Committee::follow_levels(const Example& example) {
  if (!follows_levels_) return;
  const Lanes gains = kLevelRates * (example.weight / loss_.greatest_hessian());
  const Lanes rates = gains / (gains * at_probes_.damping).max(1.0);
  Lanes regrets = Lanes::Zero();
  for (Index k = 0; k < outputs(); ++k) {
    regrets += at_probes_.slopes(kModel, k) * (level(k) - levels_.col(k));
    levels_.col(k) -= rates * at_probes_.slopes.col(k);
  }
  level_mixer_.update(example.weight * kLevelSeats * regrets,
                      example.stationary ? only(kBlend) : kLevelSeats);
}

// A gradient of dual length above 1 is shortened to it.
void Committee::bet(const double* stored, double dual, double weight, double* steps) {
  double squares = 0, alignment = 0;
  for (Index k = 0; k < outputs(); ++k) {
    const double slope = at_experts_.slopes(kBettor, k);
    squares += slope * slope;
    alignment += slope * stored[k * kSeats + kBettor];
  }
  if (weight * weight * squares * dual > 1) weight = 1 / std::sqrt(squares * dual);
  for (Index k = 0; k < outputs(); ++k) {
    steps[k * kSeats + kBettor] = weight * at_experts_.slopes(kBettor, k);
  }
  theta_dual_squared_ = std::max(theta_dual_squared_, 0.0);
  stake_.settle({weight * weight * squares * dual, weight * alignment, theta_dual_squared_});
}

void Committee::restart_bettor() {
  stake_.reset();
  mixer_.forget(kBettor);
  theta_dual_squared_ = 0;
}

void Committee::restart(double endowment) {
  loss_.reset();
  stake_ = Stake(BettingRule::kOns, endowment);
  mixer_ = level_mixer_ = Mixer();
  levels_.setZero();
  rounds_ = theta_dual_squared_ = curvature_sum_ = leverage_ = 0;
  epoch_start_ = earlier_squares_ = epoch_squares_ = 0;
  decay_ = 1;
}

void Committee::grow(Index outputs) {
  if (outputs == this->outputs()) return;
  if (this->outputs() == 1) theta_dual_squared_ /= 2;
  const Matrix grown =
      with_outputs(Eigen::Map<Matrix>(levels_.data(), 1, levels_.size()), kSeats, outputs);
  levels_ = Eigen::Map<const OutputLanes>(grown.data(), kSeats, outputs);
  resize_scratch();
}

void Committee::take_over(const Committee& other) {
  const Lanes inverse_gains = inverse_gains_, inverse_rates = inverse_rates_;
  *this = other;
  inverse_gains_ = inverse_gains;
  inverse_rates_ = inverse_rates;
}

void Committee::merge(const Committee& other, const CoordinateChange& change) {
  // A regret is a slope times a score, and in regression both carry the target's unit.
  const double rescale = change.weight_ratio * change.target_ratio * change.target_ratio;
  mixer_.merge(other.mixer_, rescale, kAveraged, kBettor);
  level_mixer_.merge(other.level_mixer_, rescale, kBlend, kModel);
  levels_.setZero();
  leverage_ *= rounds_ / (rounds_ + other.rounds_);
  epoch_start_ = rounds_ += other.rounds_;
  earlier_squares_ +=
      std::exchange(epoch_squares_, 0) + rescale * (other.earlier_squares_ + other.epoch_squares_);
  curvature_sum_ += change.weight_ratio * other.curvature_sum_;
}

void Committee::transfer(const Archive& archive) {
  loss_.transfer(archive.section("loss"));
  stake_.transfer(archive.section("stake"));
  mixer_.transfer(archive.section("mixer"));
  level_mixer_.transfer(archive.section("level_mixer"));
  archive.block("levels", Eigen::Map<Matrix>(levels_.data(), outputs(), kSeats));
  Index count = rounds();
  archive.field("rounds", count);
  rounds_ = static_cast<double>(count);
  archive.field("theta_dual_squared", theta_dual_squared_);
  archive.field("curvature_sum", curvature_sum_);
  archive.field("leverage", leverage_);
  archive.field("decay", decay_);
  archive.field("epoch_start", epoch_start_);
  archive.field("earlier_squares", earlier_squares_);
  archive.field("epoch_squares", epoch_squares_);
}

}  // namespace varinorm
