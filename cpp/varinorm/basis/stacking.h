// The share s of the basis's model in a blend with the linear one: whichever minimises their
// recent loss. That is convex in s, so its derivative is summed at eight shares, one in each lane,
// and s is where that crosses zero.
#pragma once

#include <algorithm>

#include "varinorm/ensemble/family.h"

namespace varinorm {

class Stacking {
 public:
  explicit Stacking(const Family& family) : family_(family) {}

  double share() const { return share_; }

  // Older rows fade over `memory` rows. Returns the size of the blend's error.
  double observe(const VectorView& linear, const VectorView& curved, double target, double weight,
                 double memory) {
    const Lanes shares = Lanes::LinSpaced(0, 1);
    scores_.resize(kExperts, linear.size());
    at_.slopes.resize(kExperts, linear.size());
    for (Index k = 0; k < linear.size(); ++k)
      scores_.col(k) = linear[k] + shares * (curved[k] - linear[k]);
    double error = 0, unit = 1;
    if (!family_.classifies()) {
      // In units of the recent errors, and bounded in them, so that no outlier settles the share.
      error = std::abs(linear[0] + share_ * (curved[0] - linear[0]) - target);
      error = spread_ > 0 ? std::min(error, kFar * spread_) : error;
      const double spread = spread_ + (error - spread_) / (spread_ > 0 ? memory : 1);
      if (!(spread > 0 && std::isfinite(spread))) return 0;
      slopes_ *= std::pow(spread_ / spread, 2);
      unit = spread_ = spread;
      scores_ = ((scores_ - target) / unit).min(kFar).max(-kFar);
      family_.resume(1);
      target = 0;
    }
    family_.evaluate(scores_, target, at_);
    slopes_ *= 1 - 1 / memory;
    mean_weight_ += (weight - mean_weight_) / (mean_weight_ > 0 ? memory : 1);
    for (Index k = 0; k < linear.size(); ++k) {
      slopes_ += std::min(weight / mean_weight_, kFar) * at_.slopes.col(k) *
                 std::clamp((curved[k] - linear[k]) / unit, -kFar, kFar);
    }
    const auto nearest = static_cast<Index>(share_ * (kExperts - 1) + 0.5);
    share_ = crossing();
    return family_.classifies() ? std::sqrt(at_.slope_squares[nearest]) : error;
  }

  void adopt(const Stacking& other) {
    slopes_ = other.slopes_;
    share_ = other.share_;
    spread_ = other.spread_;
    mean_weight_ = other.mean_weight_;
  }
  // What the old basis did counts for little.
  void fade() { slopes_ /= 4; }

  void transfer(const Archive& archive) {
    archive.field("slopes", as_vector(slopes_));
    archive.field("spread", spread_);
    archive.field("mean_weight", mean_weight_);
    share_ = crossing();
  }

 private:
  static constexpr double kFar = 64;

  double crossing() const {
    Index lane = 0;
    while (lane < kExperts && slopes_[lane] < 0) ++lane;
    if (lane == 0 || lane == kExperts) return lane > 0;
    const double back = slopes_[lane] / (slopes_[lane] - slopes_[lane - 1]);
    return (static_cast<double>(lane) - (back > 0 ? std::min(back, 1.0) : 0)) / (kExperts - 1);
  }

  Family family_;
  Lanes slopes_ = Lanes::Zero();
  double share_ = 0, spread_ = 0, mean_weight_ = 0;
  OutputLanes scores_;
  Derivatives at_;
};

}  // namespace varinorm
