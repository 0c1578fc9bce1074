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

Family::Family(const std::string& name, double parameter, Index classes) : parameter_(parameter) {
  if (classes > 0) {
    if (name != "logistic" && name != "hinge") {
      throw std::invalid_argument(message("loss must be 'logistic' or 'hinge', got '", name, "'"));
    }
    kind_ = name == "logistic" ? kLogistic : kHinge;
  } else if (name == "squared") {
    kind_ = kSquared;
  } else if (name == "huber") {
    kind_ = kHuber;
    if (!(parameter > 0 && std::isfinite(parameter))) {
      throw std::invalid_argument(message("Huber's threshold must be positive, got ", parameter));
    }
  } else if (name == "absolute" || name == "quantile") {
    kind_ = kQuantile;
    if (name == "absolute") parameter_ = 0.5;
    if (!(parameter_ > 0 && parameter_ < 1)) {
      throw std::invalid_argument(message("quantile must lie between 0 and 1, got ", parameter));
    }
  } else {
    throw std::invalid_argument(
        message("loss must be 'squared', 'absolute', 'huber' or 'quantile', got '", name, "'"));
  }
}

void Family::observe(double residual) {
  if (kind_ != kHuber && kind_ != kQuantile) return;
  observed_ = std::min(observed_ + 1, kSpreadWindow);
  const double size = std::min(std::abs(residual), std::max(5 * spread_, 1.0));
  spread_ = std::max(spread_ + (size - spread_) / observed_, kLeastSpread);
}

void Family::resume(double spread) {
  spread_ = std::max(spread, kLeastSpread);
  observed_ = kSpreadWindow;
}

void Family::evaluate(const OutputLanes& scores, double target, Derivatives& out) const {
  if (scores.cols() > 1) {
    const auto label = static_cast<Index>(target);
    return kind_ == kLogistic ? evaluate_softmax(scores, label, out)
                              : evaluate_rival_hinge(scores, label, out);
  }
  classifies() ? evaluate_margin(scores.col(0), 2 * target - 1, out)
               : evaluate_residual(scores.col(0) - target, out);
}

void Family::evaluate_residual(const Lanes& residual, Derivatives& out) const {
  Lanes slope = residual;
  out.hessian.setOnes();
  out.damping.setOnes();
  if (kind_ == kHuber) {
    const double threshold = huber_threshold(parameter_, spread_);
    slope = residual.min(threshold).max(-threshold);
    out.damping = slope.abs() / residual.abs().max(1e-300);
  } else if (kind_ == kQuantile) {
    // Damping by the residual would favour one side, and shift a quantile towards the median.
    slope = slope_unit() * ((1 - parameter_) * (residual > kRounding).cast<double>() -
                            parameter_ * (residual < -kRounding).cast<double>());
  }
  out.slopes.col(0) = slope;
  out.slope_squares = slope.square();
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
  archive.field("spread", spread_);
  archive.field("observed", observed_);
}

}  // namespace varinorm
