#include "varinorm/ensemble/experts.h"

#include <cmath>
#include <utility>

#include "varinorm/features/column.h"

namespace varinorm {
namespace {

using simd::line;

constexpr double kLeverageWindow = 64;

// A tracker's gain is whatever makes its typical step remove this share of the residual.
const Lanes kTrackingRates{0, 0, 0, 0.003, 0.02, 0.15, 0, 0};
const Lanes kLeastGains{1, 3, 20, 1, 1, 1, 1, 1};

// A row whose leverage is far above this saturates a classifier's loss, and pins little down.
constexpr double kFarLeverage = 32;

// A weight of more units than this has not recurred, and must not settle the mixture for good.
double judging_weight(const Example& example) { return std::min(example.weight, Column::kFar); }

}  // namespace

Experts::Experts(const Family& family, Index outputs, Index horizon, bool has_intercept)
    : family_(family),
      has_intercept_(has_intercept),
      inverse_gains_(kLeastGains.inverse()),
      inverse_rates_(kTrackingRates.max(1e-100).inverse()) {
  judge_.horizon = horizon;
  lineup_.levels.setZero(outputs);
  resize_scratch();
}

void Experts::resize_scratch() {
  for (OutputLanes* scratch :
       {&scores_, &probes_, &at_scores_.slopes, &at_probes_.slopes, &at_anchor_.slopes}) {
    scratch->setZero(kExperts, outputs());
  }
  last_residuals_.setZero(outputs());
  output_squares_.setZero(has_several_numbers() ? outputs() : 0);
  judge_.lineup = lineup_;
  end_period();
}

void Experts::fix_gain(Index lane, double gain) {
  inverse_gains_[lane] = 1 / gain;
  inverse_rates_[lane] = inverse_rates_[kNewton];
}

inline Lanes Experts::factors() const {
  return stepping_lanes() + only(kAverage) * decay_ +
         only(kBettor) * stake_.multiplier(theta_dual_squared);
}

Lineup Experts::lineup() const { return {factors(), lineup_.origin, lineup_.levels}; }

void Experts::blend(Aim aim, Blend& out) const {
  const bool judged = aim == Aim::kHorizon && has_judge();
  const Mixture& mixture = judged ? judge_.mixture : mixture_;
  out.weights = Lineup{factors(), 0, {}}.stored_weights(mixture.expert_weights());
  out.offsets.resize(outputs());
  for (Index k = 0; k < outputs(); ++k)
    out.offsets[k] = mixture.level_weight() * lineup_.levels[k] +
                     mixture.expert_weights()[kBettor] * lineup_.origin;
}

#ifndef __SANITIZE_ADDRESS__  // under which GCC takes minutes over the flattened function
[[gnu::flatten]]
#endif
double Experts::play(const double* stored, const double* stale, const Lanes& leverages,
                     const Example& example, double* prediction, double* steps) {
  const double leverage = leverages[kNewton], weight = example.weight;
  lineup_.factors = factors();
  mixture_.predict(lineup_, stored, scores_, probes_);
  for (Index k = 0; k < outputs(); ++k) prediction[k] = probes_(Mixture::kPrediction, k);
  const double curvature = weight * measure_curvature(example, leverage);
  differentiate(scores_, example, at_scores_);

  // The classes share M, which takes the mean of the Hessian's non-zero eigenvalues.
  const double shared = outputs() > 1 && family_.classifies()
                            ? curvature / static_cast<double>(outputs() - 1)
                            : curvature;
  const double shrink = 1 / (1 + shared * leverage), rounds = static_cast<double>(++rounds_);
  double share = weight * shrink;
  if (family_.logarithmic()) {
    // Pearson's residual, less what the row's own step removes of it.
    const double left = 1 / (1 + weight * leverage * at_scores_.damping[kNewton]);
    share = weight * left * left / (shrink * at_scores_.hessian[kNewton]);
  }
  residual_squares += share * at_scores_.slope_squares[kNewton];
  note_residuals(share);
  mean_leverage_ +=
      (curvature * leverage * shrink - mean_leverage_) / std::min(rounds, kLeverageWindow);

  const Lanes rates =
      -weight / (inverse_gains() + weight * leverages * at_scores_.damping) * stepping_lanes();
  const double to_average = -1 / decay_;
  for (Index k = 0; k < outputs(); ++k) {
    const Lanes step = rates * at_scores_.slopes.col(k);
    line(steps + k * kExperts) = step + only(kAverage) * (to_average * step[kAveraged]);
  }
  decay_ *= rounds / (rounds + 2);  // the average weighs round t by t + 1

  mixture_.observe(scores_, probes_, at_probes_.slopes, judging_weight(example), 0);
  mixture_.reweigh(has_intercept_ && !example.shuffled);
  if (has_intercept_) follow_level(example);
  bet(stored, leverages[kBettor], weight, steps);
  if (stale) judge(stale, example);
  return shared;
}

// Returns c for a weight of 1, and leaves the derivatives at the probes behind. For classes c is
// the mean of the expected and the observed squared slope, so that M grows on a confident mistake,
// where the Hessian vanishes.
inline double Experts::measure_curvature(const Example& example, double leverage) {
  if (example.anchor) {
    OutputLanes anchor(kExperts, outputs());
    for (Index k = 0; k < outputs(); ++k) anchor.col(k) = example.anchor[k];
    family_.observe(anchor, 0, example.targets);
    family_.evaluate(anchor, example.targets, at_anchor_);
  } else {
    family_.observe(probes_, Mixture::kBlend, example.targets);
    family_.evaluate(probes_, example.targets, at_probes_);
  }
  const Derivatives& at = example.anchor ? at_anchor_ : at_probes_;
  curvature_ = family_.logarithmic() ? at.hessian[Mixture::kBlend] : 1;
  if (family_.classifies()) {
    const double far = uses(Heuristic::far_curvature)
                           ? 1 + std::max(example.weight, 1.0) * leverage / kFarLeverage
                           : 1;
    curvature_ = (at.hessian[Mixture::kBlend] + at.slope_squares[Mixture::kBlend]) / (2 * far);
  }
  if (example.anchor) differentiate(probes_, example, at_probes_);
  return curvature_;
}

inline void Experts::differentiate(const OutputLanes& scores, const Example& example,
                                   Derivatives& out) const {
  if (!example.anchor) return family_.evaluate(scores, example.targets, out);
  const double each = curvature_ / static_cast<double>(family_.classifies() ? free_outputs() : 1);
  for (Index k = 0; k < outputs(); ++k)
    out.slopes.col(k) = at_anchor_.slopes(0, k) + each * (scores.col(k) - example.anchor[k]);
  out.slope_squares = out.slopes.square().rowwise().sum();
  out.hessian = out.damping.setConstant(curvature_);
}

void Experts::judge(const double* stale, const Example& example) {
  judge_.mixture.predict(judge_.lineup, stale, scores_, probes_);
  for (Index k = 0; example.stale && k < outputs(); ++k)
    example.stale[k] = probes_(Mixture::kPrediction, k);
  differentiate(probes_, example, at_probes_);
  const double caution = !family_.classifies() && uses(Heuristic::caution)
                             ? Judge::kCaution * at_probes_.hessian[Mixture::kBlend]
                             : 0;
  judge_.mixture.observe(scores_, probes_, at_probes_.slopes, judging_weight(example), caution);
  if (judge_.ends_group(rounds_))
    judge_.mixture.reweigh(has_intercept_ && judge_.horizon != Judge::kAnyHorizon);
}

inline void Experts::note_residuals(double weight) {
  const double root = std::sqrt(weight);
  for (Index k = 0; k < outputs(); ++k) {
    const double residual = root * at_scores_.slopes(kNewton, k);
    squares_ += residual * residual;
    if (output_squares_.size() > 0) output_squares_[k] += residual * residual;
    lagged_products_ += residual * std::exchange(last_residuals_[k], residual);
  }
}

Vector Experts::noise_variances() const {
  if (family_.classifies()) return Vector::Ones(outputs());
  const double total = rounds_ > 1 ? residual_squares / static_cast<double>(rounds_ - 1) : INFINITY;
  if (output_squares_.sum() == 0) return Vector::Constant(outputs(), total);
  return total / output_squares_.sum() * output_squares_;
}

// That of an autoregression of order 1.
double Experts::effective_share() const {
  const double correlation = squares_ > 0 ? std::max(lagged_products_ / squares_, 0.0) : 0;
  return (1 - correlation) / (1 + correlation);
}

// The level removes the residual that it has just left. The bettor's origin is the mean target, so
// that under the squared loss it aims at the mean however little it stakes.
inline void Experts::follow_level(const Example& example) {
  const double gain = example.weight / family_.greatest_hessian();
  const double rate = gain / std::max(gain * at_probes_.damping[Mixture::kLevel], 1.0);
  for (Index k = 0; k < outputs(); ++k)
    lineup_.levels[k] -= rate * at_probes_.slopes(Mixture::kLevel, k);
  if (family_.squared() && outputs() == 1 && example.weight > 0 && uses(Heuristic::bettor_origin)) {
    total_weight_ += example.weight;
    lineup_.origin += example.weight / total_weight_ * (example.targets[0] - lineup_.origin);
  }
}

// A gradient of dual length above 1 is shortened to it.
inline void Experts::bet(const double* stored, double leverage, double weight, double* steps) {
  const double squares = at_scores_.slope_squares[kBettor];
  if (weight * weight * squares * leverage > 1) weight = 1 / std::sqrt(squares * leverage);
  double alignment = 0;
  for (Index k = 0; k < outputs(); ++k) {
    const double slope = steps[k * kExperts + kBettor] = weight * at_scores_.slopes(kBettor, k);
    alignment += slope * stored[k * kExperts + kBettor];
  }
  theta_dual_squared = std::max(theta_dual_squared, 0.0);
  stake_.settle({weight * weight * squares * leverage, alignment, theta_dual_squared});
}

void Experts::restart_bettor() {
  stake_.reset();
  mixture_.forget(only(kBettor));
  judge_.mixture.forget(only(kBettor));
  theta_dual_squared = 0;
}

void Experts::scale_regrets(double factor) {
  mixture_.scale(factor);
  judge_.mixture.scale(factor);
}

// A loss is a weight times a slope times a score, and in regression both carry the target's unit.
void Experts::rescale(const Eigen::ArrayXd& ratios, double weight_ratio) {
  const Eigen::ArrayXd factors = (weight_ratio * ratios.square()).inverse();
  const double before = output_squares_.sum();
  if (before > 0) output_squares_.array() *= factors;
  const double factor = before > 0 ? output_squares_.sum() / before : factors[0];
  scale_regrets(factor);
  residual_squares *= factor;
  squares_ *= factor;
  lagged_products_ *= factor;
  last_residuals_.array() *= factors.sqrt();
  lineup_.levels.array() /= ratios;
  lineup_.origin /= ratios[0];
  total_weight_ /= weight_ratio;
  family_.rescale(ratios);
}

void Experts::restart(double row_squares) {
  family_.reset();
  must_start_again = false;
  stake_ = Stake(BettingRule::kOns, std::sqrt(row_squares));
  mixture_ = judge_.mixture = {};
  lineup_.levels.setZero();
  rounds_ = 0;
  lineup_.origin = total_weight_ = 0;
  theta_dual_squared = residual_squares = mean_leverage_ = squares_ = lagged_products_ = 0;
  last_residuals_.setZero();
  output_squares_.setZero();
  decay_ = 1;
  end_period();
}

void Experts::resume(const FitSummary& fit) {
  const auto rounds = static_cast<double>(rounds_ = fit.rows);
  decay_ = 2 / ((rounds + 1) * (rounds + 2));
  mean_leverage_ = fit.mean_leverage;
  if (has_several_numbers())
    output_squares_ = fit.residual_squares.replicate(outputs() / fit.residual_squares.size(), 1);
  residual_squares = has_several_numbers() ? output_squares_.sum() : fit.residual_squares[0];
  total_weight_ = rounds;
  if (family_.squared() && outputs() == 1) lineup_.origin = fit.mean_target;
  family_.resume(fit.spreads);
}

void Experts::grow(Index outputs) {
  if (outputs == this->outputs()) return;
  if (this->outputs() == 1) theta_dual_squared /= 2;
  lineup_.levels = with_outputs(lineup_.levels.transpose(), 1, outputs).transpose();
  resize_scratch();
}

void Experts::merge(const Experts& other) {
  mixture_.forget(Lanes::Ones());
  judge_.mixture.forget(Lanes::Ones());
  lineup_.levels.setZero();
  mean_leverage_ *= static_cast<double>(rounds_) / static_cast<double>(rounds_ + other.rounds_);
  rounds_ += other.rounds_;
}

void Experts::transfer(const Archive& archive) {
  family_.transfer(archive.section("family"));
  stake_.transfer(archive.section("stake"));
  mixture_.transfer(archive.section("mixture"));
  archive.field("levels", lineup_.levels);
  archive.field("rounds", rounds_);
  archive.field("theta_dual_squared", theta_dual_squared);
  archive.field("residual_squares", residual_squares);
  archive.field("mean_leverage", mean_leverage_);
  archive.field("decay", decay_);
  archive.field("origin", lineup_.origin);
  archive.field("total_weight", total_weight_);
  archive.field("squares", squares_);
  archive.field("lagged_products", lagged_products_);
  archive.field("last_residuals", last_residuals_);
  if (has_several_numbers()) archive.field("output_squares", output_squares_);
  if (!has_judge()) return;
  const Archive judge = archive.section("judge");
  judge_.mixture.transfer(judge.section("mixture"));
  judge.field("first", judge_.first);
  judge.field("end", judge_.end);
  judge.field("factors", as_vector(judge_.lineup.factors));
  judge.field("origin", judge_.lineup.origin);
  judge.field("levels", judge_.lineup.levels);
}

}  // namespace varinorm
