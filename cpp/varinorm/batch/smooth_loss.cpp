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

}  // namespace

template <class Scalar>
void SmoothLoss::evaluate(Eigen::Ref<Slabs<Scalar>> scores, const Slab<Scalar>& targets,
                          SlabLoss<Scalar>& out) const {
  const auto kink = static_cast<Scalar>(width()), margin = Scalar(kind == Family::kHinge);
  Eigen::Map<Slab<Scalar>> score(scores.data());
  out.spread.setZero();
  if (scores.cols() > 1) {
    evaluate_classes(scores, targets, margin, kink, out);
  } else if (kind == Family::kLogistic || kind == Family::kHinge) {
    const Slab<Scalar> sign = 1 - 2 * targets, excess = margin + sign * score;
    score = sign * soften(excess, kink, out);
    if (kind == Family::kHinge) out.curvature = blunt_curvature(excess, kink);
  } else {
    const Slab<Scalar> residual = score - targets;
    out.spread = residual.abs().min(static_cast<Scalar>(kClip * spread));
    if (kind == Family::kQuantile) {
      const auto quantile = static_cast<Scalar>(parameter);
      score = soften(residual, kink, out) - quantile;
      out.smooth -= quantile * residual;
      out.plain -= quantile * residual;
      out.curvature = blunt_curvature(residual, kink);
    } else {
      const Scalar threshold = kind == Family::kHuber ? kink : INFINITY;
      score = residual.min(threshold).max(-threshold);
      out.smooth = score * (residual - score / 2);
      out.plain = residual.abs();
      out.curvature = (out.plain / threshold).max(Scalar{1}).square().inverse();
    }
  }
  if (kind == Family::kLogistic || kind == Family::kSquared) out.plain = out.smooth;
}

template void SmoothLoss::evaluate(Eigen::Ref<Slabs<float>>, const Slab<float>&,
                                   SlabLoss<float>&) const;
template void SmoothLoss::evaluate(Eigen::Ref<Slabs<double>>, const Slab<double>&,
                                   SlabLoss<double>&) const;

}  // namespace varinorm
