// The unit h in which a learner measures gradients: given, or learned from their lengths.
#pragma once

#include <algorithm>
#include <optional>

#include "varinorm/base/archive.h"

namespace varinorm {

// "Longer" means by more than this factor: rounding puts 3% of normalised rows above 1.
constexpr double kLengthSlack = 1 + 1e-9;

class GradientScale {
 public:
  explicit GradientScale(std::optional<double> lipschitz)
      : fixed_(lipschitz.has_value()), unit_(lipschitz.value_or(1)), seen_(fixed_ ? kSample : 0) {}

  bool fixed() const { return fixed_; }
  bool known() const { return seen_ > 0; }
  double unit() const { return unit_; }

  // Whether rounds must still come singly, so that `observe` sees each one.
  bool sampling() const { return seen_ < kSample; }

  // The first non-zero gradient sets the unit.
  void propose(double length) {
    if (!known() && length > 0) unit_ = bounded(length);
  }

  void double_unit() { unit_ *= 2; }

  // A wild first gradient would freeze the learner, so the length that it expects, in units, is
  // checked once against the median of the first lengths. Returns the unit to start again with, if
  // this one is too far off.
  std::optional<double> observe(double length, double expected, double tolerance) {
    if (!sampling() || length == 0) return std::nullopt;
    lengths_[seen_++] = length;
    if (sampling()) return std::nullopt;
    std::sort(lengths_.begin(), lengths_.end());
    const double median = bounded(lengths_[kSample / 2] / expected);
    if (unit_ >= median / tolerance && unit_ <= tolerance * median) return std::nullopt;
    return median;
  }

  void replace(double unit) { unit_ = bounded(unit); }

  void transfer(const Archive& archive) {
    archive.field("unit", unit_);
    archive.field("seen", seen_, kSample);
    archive.field("lengths", lengths_);
    archive.require(unit_ > 0, "unit");
    archive.require(!lengths_.hasNaN(), "lengths");
  }

 private:
  static constexpr Index kSample = 9;

  static double bounded(double length) { return std::max(length, 0x1p-1000); }  // 1 / h is finite

  bool fixed_;
  double unit_;
  Index seen_;
  Vector lengths_ = Vector::Zero(kSample);
};

}  // namespace varinorm
