#include "varinorm/ensemble/family.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/features/heuristics.h"

namespace varinorm {
namespace {

constexpr double kSpreadWindow = 64;
constexpr double kLeastSpread = 1e-30;

// Odds beyond e^60 change nothing, and their powers would be denormal and slow.
constexpr double kMostLogit = 60;

// The logistic loss flattens along a step, so half its curvature is damping enough. A confident
// mistake has none, and a share of the squared slope limits its step instead.
Lanes logistic_damping(const Derivatives& at) {
  return at.hessian / 2 + at.slope_squares * (uses(Heuristic::slope_damping) / 16.0);
}

// A score this near a kink is on it, so that the sign of a rounding error decides nothing.
constexpr double kRounding = 1e-9;

// A margin this near the hinge counts as curved.
constexpr double kHingeReach = 1.5;

void evaluate_softmax(const OutputLanes& scores, Index label, Derivatives& out) {
  const Index classes = scores.cols();
  Lanes top = scores.col(0), total = Lanes::Zero(), squares = Lanes::Zero();
  for (Index k = 1; k < classes; ++k) top = top.max(scores.col(k));
  for (Index k = 0; k < classes; ++k) {
    total += out.slopes.col(k) = (scores.col(k) - top).max(-kMostLogit).exp();
  }
  // Summing the other classes keeps the digits that 1 - p would lose.
  const Lanes inverse = total.inverse();
  Lanes others = Lanes::Zero();
  for (Index k = 0; k < classes; ++k) {
    out.slopes.col(k) *= inverse;
    if (k == label) continue;
    others += out.slopes.col(k);
    squares += out.slopes.col(k).square();
  }
  out.hessian = (others * (1 + out.slopes.col(label)) - squares).max(0.0);
  out.slopes.col(label) = -others;
  out.slope_squares = squares + others.square();
  out.damping = logistic_damping(out);
}

// Crammer and Singer's hinge, on the margin over the best other class.
void evaluate_rival_hinge(const OutputLanes& scores, Index label, Derivatives& out) {
  out.slopes.setZero();
  for (Index lane = 0; lane < kExperts; ++lane) {
    // Classes that nothing has told apart tie, up to rounding, and share the slope.
    double best = -INFINITY, rivals = 0;
    for (Index k = 0; k < scores.cols(); ++k) {
      if (k != label) best = std::max(best, scores(lane, k));
    }
    const double margin = scores(lane, label) - best;
    out.hessian[lane] = margin < kHingeReach ? 2 : 0;
    out.slope_squares[lane] = out.damping[lane] = 0;
    if (margin >= 1 - kRounding) continue;
    for (Index k = 0; k < scores.cols(); ++k) {
      rivals += out.slopes(lane, k) = k != label && scores(lane, k) >= best - kRounding;
    }
    out.slopes.row(lane) /= rivals;
    out.slopes(lane, label) = -1;
    out.slope_squares[lane] = 1 + 1 / rivals;
    out.damping[lane] = out.slope_squares[lane] / (1 - margin);
  }
}

}  // namespace

Family::Family(const std::string& name, const std::vector<double>& parameters, const Task& task)
    : parameters_(Vector::Map(parameters.data(), std::ssize(parameters))) {
  const auto require = [&](auto holds, const char* rule) {
    for (const double parameter : parameters) {
      if (!holds(parameter)) throw std::invalid_argument(message(rule, ", got ", parameter));
    }
  };
  if (parameters.empty() || (parameters.size() > 1 && (name != "quantile" || task.targets > 1)))
    throw std::invalid_argument("several quantiles need loss='quantile' and a single target");
  if (task.classifies()) {
    if (name != "logistic" && name != "hinge") {
      throw std::invalid_argument(message("loss must be 'logistic' or 'hinge', got '", name, "'"));
    }
    kind_ = name == "logistic" ? kLogistic : kHinge;
  } else if (name == "squared") {
    kind_ = kSquared;
  } else if (name == "huber") {
    kind_ = kHuber;
    require([](double x) { return x > 0 && std::isfinite(x); },
            "Huber's threshold must be positive");
  } else if (name == "absolute") {
    kind_ = kQuantile;
    parameters_[0] = 0.5;
  } else if (name == "quantile") {
    kind_ = kQuantile;
    require([](double x) { return x > 0 && x < 1; }, "quantile must lie between 0 and 1");
  } else if (name == "tweedie") {
    kind_ = kTweedie;
    require([](double x) { return x >= 1 && x <= 2; }, "power must be from 1 to 2");
  } else {
    throw std::invalid_argument(message(
        "loss must be 'squared', 'absolute', 'huber', 'quantile' or 'tweedie', got '", name, "'"));
  }
  spreads_.setZero(std::max(task.targets, parameters_.size()));
}

void Family::follow_spreads(const OutputLanes& scores, Index lane, Targets targets) {
  observed_ = std::min(observed_ + 1, kSpreadWindow);
  for (Index k = 0; double& spread : spreads_) {
    const double residual = scores(lane, k) - target_for(targets, k);
    const double size = std::min(std::abs(residual), std::max(5 * spread, 1.0));
    spread = std::max(spread + (size - spread) / observed_, kLeastSpread);
    ++k;
  }
}

void Family::resume(const VectorView& spreads) {
  spreads_ = spreads.replicate(spreads_.size() / spreads.size(), 1).cwiseMax(kLeastSpread);
  observed_ = kSpreadWindow;
}

// With the mean m = exp(score) and the power p, the slope is m^(1 - p) (m - target).
Family::Single Family::evaluate_log_mean(const Lanes& score, double target) const {
  const Lanes bounded = score.min(kMostLogMean).max(-kMostLogMean), mean = bounded.exp();
  const double power = parameters_[0];
  const Lanes factor = power == 1 ? Lanes(Lanes::Ones()) : Lanes(((1 - power) * bounded).exp());
  Single at{factor * (mean - target), factor * mean};
  // A step up must stop at the target, though the loss is far flatter here than there.
  at.damping = target > 0 ? at.hessian.max(-at.slope / (std::log(target) - bounded).max(kRounding))
                          : at.hessian;
  // A wild score must not pin its direction for good.
  at.hessian = at.hessian.min(16 * std::max(target, 1.0));
  return at;
}

inline Family::Single Family::evaluate_number(const Lanes& score, double target, Index k) const {
  if (kind_ == kTweedie) return evaluate_log_mean(score, target);
  const Lanes residual = score - target;
  Single at{residual};
  if (kind_ == kHuber) {
    const double threshold = huber_threshold(parameters_[0], spreads_[k]);
    at.slope = residual.min(threshold).max(-threshold);
    at.damping = at.slope.abs() / residual.abs().max(1e-300);
  } else if (kind_ == kQuantile) {
    // Damping by the residual would favour one side, and shift a quantile towards the median.
    const double quantile = parameters_[parameters_.size() > 1 ? k : 0];
    at.slope = slope_unit(k) * ((1 - quantile) * (residual > kRounding).cast<double>() -
                                quantile * (residual < -kRounding).cast<double>());
  }
  return at;
}

void Family::evaluate(const OutputLanes& scores, Targets targets, Derivatives& out) const {
  const Index outputs = scores.cols();
  if (classifies()) {
    if (outputs == 1) return evaluate_margin(scores.col(0), 2 * targets[0] - 1, out);
    const auto label = static_cast<Index>(targets[0]);
    return kind_ == kLogistic ? evaluate_softmax(scores, label, out)
                              : evaluate_rival_hinge(scores, label, out);
  }
  Lanes squares = Lanes::Zero(), hessian = squares, damping = squares;
  for (Index k = 0; k < outputs; ++k) {
    const Single at = evaluate_number(scores.col(k), target_for(targets, k), k);
    out.slopes.col(k) = at.slope;
    squares += at.slope.square();
    hessian += at.hessian;
    damping = damping.max(at.damping);
  }
  out.slope_squares = squares;
  out.hessian = hessian * (1 / static_cast<double>(outputs));
  out.damping = damping;
}

void Family::evaluate_margin(const Lanes& score, double sign, Derivatives& out) const {
  const Lanes margin = sign * score;
  Lanes size;
  if (kind_ == kLogistic) {
    const Lanes odds = margin.min(kMostLogit).max(-kMostLogit).exp();
    size = (1 + odds).inverse();
    out.hessian = odds * size.square();
  } else {
    size = (margin < 1 - kRounding).cast<double>();
    out.hessian = (margin < kHingeReach).cast<double>();
    out.damping = size / (1 - margin).max(kRounding);
  }
  out.slopes.col(0) = -sign * size;
  out.slope_squares = size.square();
  if (kind_ == kLogistic) out.damping = logistic_damping(out);
}

void Family::transfer(const Archive& archive) {
  archive.field("spread", spreads_);
  archive.field("observed", observed_);
}

}  // namespace varinorm
