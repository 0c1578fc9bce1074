// When a basis is made afresh: whenever the stream has grown by half, and later doubled, until it
// is a few times what the reservoir holds. Beyond that a rebuild would lose more than it gained,
// unless the rows have changed. So errors clearly above the worst of the last period start the
// doubling again.
#pragma once

#include <algorithm>
#include <cmath>

#include "varinorm/base/archive.h"

namespace varinorm {

class Schedule {
 public:
  static constexpr Index kFirst = 32, kWindow = 512, kNever = Index{1} << 53;

  Index rows() const { return rows_; }
  bool due() const { return rows_ >= next_; }
  // Rows before the next rebuild, or the end of a window.
  Index until_pause() const { return std::min(next_, round_up(rows_ + 1, kWindow)) - rows_; }
  bool fixed() const { return fixed_; }
  void fix() {
    fixed_ = true;
    next_ = kNever;
  }
  void advance(Index rows) { rows_ += rows; }

  // `capacity` is the reservoir's.
  void observe(double error, Index capacity) {
    constexpr double kRise = 1.15, kErrors = 3;
    sum_ += error;
    squares_ += error * error;
    if (fixed_ || ++observed_ < kWindow) return;
    const double mean = sum_ / kWindow, variance = std::max(squares_ / kWindow - mean * mean, 0.0);
    sum_ = squares_ = observed_ = 0;
    worst_ = std::max(worst_, mean);
    const Index soon = round_up(rows_ + 1 + capacity / 4, kWindow);
    if (!(mean - kErrors * std::sqrt(variance / kWindow) > kRise * bar_) || soon >= next_) return;
    origin_ = rows_;
    next_ = soon;
  }

  void rebuilt(Index capacity) {
    const Index age = std::max(rows_ - origin_, kFirst / 2);
    next_ = age < 2 * capacity ? rows_ + (age < capacity / 4 ? age / 2 : age) : kNever;
    bar_ = worst_ > 0 ? worst_ : INFINITY;
    worst_ = 0;
  }

  void transfer(const Archive& archive) {
    archive.field("fixed", fixed_);
    archive.field("rows", rows_);
    archive.field("origin", origin_, rows_);
    archive.field("next", next_);
    archive.field("observed", observed_, kWindow - 1);
    archive.field("sum", sum_);
    archive.field("squares", squares_);
    archive.field("worst", worst_);
    archive.field("bar", bar_);
  }

 private:
  Index rows_ = 0, origin_ = 0, next_ = kFirst;
  bool fixed_ = false;  // for good, so that no rows need be kept
  Index observed_ = 0;
  double sum_ = 0, squares_ = 0;       // of the errors in this window
  double worst_ = 0, bar_ = INFINITY;  // the largest mean of a window: in this period, and the last
};

}  // namespace varinorm
