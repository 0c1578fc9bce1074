#include "varinorm/batch/smooth_loss.h"

namespace varinorm {
namespace {

// Smaller chances change nothing, and their products would be denormal and slow.
template <class Scalar>
constexpr Scalar kLeastLogit = sizeof(Scalar) == sizeof(float) ? -25 : -60;

// Of width * log(1 + exp(excess / width)). Returns its slope.
template <class Scalar>
Slab<Scalar> soften(const Slab<Scalar>& excess, Scalar width, SlabLoss<Scalar>& out) {
  const Slab<Scalar> logit = excess / width, odds = (-logit.abs()).max(kLeastLogit<Scalar>).exp();
  const Slab<Scalar> larger = (1 + odds).inverse();
  out.plain = excess.max(Scalar{0});
  out.smooth = out.plain - width * larger.log();
  out.curvature = odds * larger.square() / width;
  return (logit > 0).select(larger, odds * larger);
}

// The curvature at a narrow kink rests on few rows, which a step moves away. So it gets long tails.
template <class Scalar>
Slab<Scalar> blunt_curvature(const Slab<Scalar>& excess, Scalar width) {
  return (4 * width + excess.square() / width).inverse();
}

template <class Scalar>
void evaluate_classes(Eigen::Ref<Slabs<Scalar>> scores, const Slab<Scalar>& targets, Scalar margin,
                      Scalar width, SlabLoss<Scalar>& out) {
  const Index classes = scores.cols();
  const auto column = [&](Index k) { return Eigen::Map<Slab<Scalar>>(&scores(0, k)); };
  const auto at_label = [&](Index t) -> Scalar& {
    return scores(t, static_cast<Index>(targets[t]));
  };
  Slab<Scalar> own, total = Slab<Scalar>::Zero(), squares = total;
  for (Index t = 0; t < kSlab; ++t) own[t] = at_label(t) -= margin;
  Slab<Scalar> top = own;
  for (Index k = 0; k < classes; ++k) top = top.max(column(k));
  for (Index k = 0; k < classes; ++k)
    total += column(k) = ((column(k) - top) * (1 / width)).max(kLeastLogit<Scalar>).exp();
  const Slab<Scalar> inverse = total.inverse();
  for (Index k = 0; k < classes; ++k) squares += (column(k) *= inverse).square();
  for (Index t = 0; t < kSlab; ++t) at_label(t) -= 1;
  out.plain = top - own;
  out.smooth = out.plain + width * total.log();
  out.curvature = (1 - squares).max(Scalar{0}) / (width * static_cast<Scalar>(classes - 1));
}

// Half of Tweedie's deviance, where the score is the logarithm of the mean.
template <class Scalar>
void evaluate_log_mean(Eigen::Map<Slab<Scalar>> score, const Slab<Scalar>& targets, Scalar power,
                       SlabLoss<Scalar>& out) {
  constexpr auto kMost = static_cast<Scalar>(Family::kMostLogMean);
  const Slab<Scalar> bounded = score.min(kMost).max(-kMost), mean = bounded.exp();
  const Slab<Scalar> factor =
      power == 1 ? Slab<Scalar>(Slab<Scalar>::Ones()) : Slab<Scalar>(((1 - power) * bounded).exp());
  const Slab<Scalar> logs = targets.max(Scalar{1e-30f}).log(), residual = mean - targets;
  if (power == 1) {
    out.smooth = residual + targets * (logs - bounded);
  } else if (power == 2) {
    out.smooth = bounded - logs - factor * residual;
  } else {
    out.smooth = factor * (mean / (2 - power) - targets / (1 - power)) +
                 targets * ((1 - power) * logs).exp() / ((1 - power) * (2 - power));
  }
  out.plain = out.smooth;
  out.spread = mean;
  out.pearson = factor * residual.square() / mean;
  out.curvature = factor * ((2 - power) * mean + (power - 1) * targets);
  score = factor * residual;
}

template <class Scalar>
void evaluate_quantiles(Eigen::Ref<Slabs<Scalar>> scores, const Slab<Scalar>& targets,
                        const SmoothLoss& loss, SlabLoss<Scalar>& out) {
  const auto kink = static_cast<Scalar>(loss.width()),
             share = 1 / static_cast<Scalar>(scores.cols());
  out.smooth = out.plain = out.curvature = Slab<Scalar>::Zero();
  SlabLoss<Scalar> one;
  for (Index k = 0; k < scores.cols(); ++k) {
    Eigen::Map<Slab<Scalar>> score(&scores(0, k));
    const Slab<Scalar> residual = score - targets;
    const auto quantile = static_cast<Scalar>(loss.parameters[k]);
    score = soften(residual, kink, one) - quantile;
    out.smooth += one.smooth - quantile * residual;
    out.plain += one.plain - quantile * residual;
    out.curvature += share * blunt_curvature(residual, kink);
    out.spread += share * residual.abs().min(static_cast<Scalar>(SmoothLoss::kClip * loss.spread));
  }
}

}  // namespace

template <class Scalar>
void SmoothLoss::evaluate(Eigen::Ref<Slabs<Scalar>> scores, const Slab<Scalar>& targets,
                          SlabLoss<Scalar>& out) const {
  const auto kink = static_cast<Scalar>(width()), margin = Scalar(kind == Family::kHinge);
  Eigen::Map<Slab<Scalar>> score(scores.data());
  out.spread.setZero();
  if (kind == Family::kQuantile) {
    evaluate_quantiles(scores, targets, *this, out);
  } else if (kind == Family::kTweedie) {
    evaluate_log_mean(score, targets, static_cast<Scalar>(parameters[0]), out);
  } else if (scores.cols() > 1) {
    evaluate_classes(scores, targets, margin, kink, out);
  } else if (kind == Family::kLogistic || kind == Family::kHinge) {
    const Slab<Scalar> sign = 1 - 2 * targets, excess = margin + sign * score;
    score = sign * soften(excess, kink, out);
    if (kind == Family::kHinge) out.curvature = blunt_curvature(excess, kink);
  } else {
    const Slab<Scalar> residual = score - targets;
    out.spread = residual.abs().min(static_cast<Scalar>(kClip * spread));
    const Scalar threshold = kind == Family::kHuber ? kink : INFINITY;
    score = residual.min(threshold).max(-threshold);
    out.smooth = score * (residual - score / 2);
    out.plain = residual.abs();
    out.curvature = (out.plain / threshold).max(Scalar{1}).square().inverse();
  }
  if (kind == Family::kLogistic || kind == Family::kSquared) out.plain = out.smooth;
}

template void SmoothLoss::evaluate(Eigen::Ref<Slabs<float>>, const Slab<float>&,
                                   SlabLoss<float>&) const;
template void SmoothLoss::evaluate(Eigen::Ref<Slabs<double>>, const Slab<double>&,
                                   SlabLoss<double>&) const;

}  // namespace varinorm
