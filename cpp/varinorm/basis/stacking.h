// The share s of the basis's model in a blend with the linear one: whichever minimises their
// recent loss. That is convex in s, so its derivative is summed at eight shares, one in each lane,
// and s is where that crosses zero.
#pragma once

#include <algorithm>

#include "varinorm/ensemble/family.h"

namespace varinorm {

class Stacking {
 public:
  Stacking(const Family& family, Index outputs)
      : family_(family),
        units_(Vector::Zero(family.classifies() ? 0 : outputs)),
        targets_(units_.size()) {
    family_.resume(Vector::Ones(1));
  }

  double share() const { return share_; }

  // Older rows fade over `memory` rows. Returns the size of the blend's error.
  double observe(const VectorView& linear, const VectorView& curved, Targets targets, double weight,
                 double memory) {
    const Lanes shares = Lanes::LinSpaced(0, 1);
    const Index outputs = linear.size();
    scores_.resize(kExperts, outputs);
    at_.slopes.resize(kExperts, outputs);
    for (Index k = 0; k < outputs; ++k)
      scores_.col(k) = linear[k] + shares * (curved[k] - linear[k]);
    double error = 0;
    for (Index k = 0; k < units_.size(); ++k) {
      const double blend = linear[k] + share_ * (curved[k] - linear[k]);
      error += remove_unit(k, blend, target_for(targets, k), memory);
      if (!(units_[k] > 0)) return 0;
    }
    family_.evaluate(scores_, family_.classifies() ? targets : Targets(targets_), at_);
    slopes_ *= 1 - 1 / memory;
    mean_weight_ += (weight - mean_weight_) / (mean_weight_ > 0 ? memory : 1);
    for (Index k = 0; k < outputs; ++k) {
      const double unit = family_.classifies() || family_.logarithmic() ? 1 : units_[k];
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
    units_ = other.units_;
    mean_weight_ = other.mean_weight_;
  }
  // What the old basis did counts for little.
  void fade() { slopes_ /= 4; }

  void transfer(const Archive& archive) {
    archive.field("slopes", as_vector(slopes_));
    archive.field("units", units_);
    archive.field("mean_weight", mean_weight_);
    share_ = crossing();
  }

 private:
  static constexpr double kFar = 64;

  // Output k goes into units of the recent errors, or under a log link of the recent means. It is
  // bounded in them, so that no outlier settles the share. Returns the size of the blend's error.
  double remove_unit(Index k, double blend, double target, double memory) {
    double& unit = units_[k];
    const double prediction = family_.logarithmic() ? mean_of(blend) : blend;
    const double most = unit > 0 ? kFar * unit : INFINITY, error = std::abs(prediction - target);
    const double size = std::min(family_.logarithmic() ? (prediction + target) / 2 : error, most);
    const double next = unit + (size - unit) / (unit > 0 ? memory : 1);
    if (!(next > 0 && std::isfinite(next))) return 0;
    if (k == 0 && !family_.logarithmic()) slopes_ *= std::pow(unit / next, 2);
    unit = next;
    if (family_.logarithmic()) {
      scores_.col(k) = (scores_.col(k) - std::log(unit)).min(std::log(kFar * kFar));
      targets_[k] = std::min(target / unit, kFar * kFar);
    } else {
      scores_.col(k) = ((scores_.col(k) - target) / unit).min(kFar).max(-kFar);
    }
    return std::min(error, most);
  }

  double crossing() const {
    Index lane = 0;
    while (lane < kExperts && slopes_[lane] < 0) ++lane;
    if (lane == 0 || lane == kExperts) return lane > 0;
    const double back = slopes_[lane] / (slopes_[lane] - slopes_[lane - 1]);
    return (static_cast<double>(lane) - (back > 0 ? std::min(back, 1.0) : 0)) / (kExperts - 1);
  }

  Family family_;
  Lanes slopes_ = Lanes::Zero();
  double share_ = 0, mean_weight_ = 0;
  Vector units_;                 // for each output of a regression
  std::vector<double> targets_;  // in those units
  OutputLanes scores_;
  Derivatives at_;
};

}  // namespace varinorm
