// A family's loss for many rows at once, with each kink rounded off: max(x, 0) becomes
// width * log(1 + exp(x / width)), and a maximum over classes likewise.
#pragma once

#include "varinorm/batch/pass.h"
#include "varinorm/ensemble/family.h"

namespace varinorm {

constexpr Index kSlab = 64;  // rows at a time

template <class Scalar>
using Slab = Eigen::Array<Scalar, kSlab, 1>;
template <class Scalar>
using Slabs = Eigen::Array<Scalar, kSlab, Eigen::Dynamic>;

template <class Scalar>
struct SlabLoss {
  Slab<Scalar> smooth;
  Slab<Scalar> plain;      // for held-out rows: it depends on no width
  Slab<Scalar> curvature;  // for the preconditioner: the mean eigenvalue, or a blunter stand-in
  Slab<Scalar> spread;     // of a robust loss, the residual's size, clipped; or a log link's mean
  Slab<Scalar> pearson;    // under a log link: the squared residual over the variance function
};

struct SmoothLoss {
  // The widths of kinks: in margins, and in spreads.
  static constexpr double kHingeWidth = 0.1, kQuantileWidth = 0.05;
  // Residuals count for at most this many spreads in the next one, so a third may be gross.
  static constexpr double kClip = 3;

  SmoothLoss() = default;
  explicit SmoothLoss(const Family& family)
      : kind(family.kind()), parameters(family.parameters()) {}

  bool robust() const { return kind == Family::kHuber || kind == Family::kQuantile; }

  double width() const {
    if (kind == Family::kHuber) return Family::huber_threshold(parameters[0], spread);
    return kind == Family::kQuantile ? narrowing * kQuantileWidth * spread
           : kind == Family::kHinge  ? kHingeWidth
                                     : 1;
  }

  // About the mean loss without gross residuals, which must not loosen a relative tolerance.
  double most_typical() const {
    if (!robust()) return INFINITY;
    return spread * (kind == Family::kHuber ? std::min(width(), spread)
                                            : static_cast<double>(parameters.size()));
  }

  // `scores` has a column for each output, and is left with the slopes. Several quantiles share
  // the targets, and their losses add up.
  template <class Scalar>
  void evaluate(Eigen::Ref<Slabs<Scalar>> scores, const Slab<Scalar>& targets,
                SlabLoss<Scalar>& out) const;

  void transfer(const Archive& archive) {
    Index number = kind;
    archive.field("kind", number, Family::kTweedie);
    kind = static_cast<Family::Kind>(number);
    transfer_resized(archive, "parameters", parameters);
    archive.field("spread", spread);
    archive.field("narrowing", narrowing);
  }

  Family::Kind kind = Family::kSquared;
  Vector parameters;
  double spread = 1, narrowing = 1;
};

}  // namespace varinorm
