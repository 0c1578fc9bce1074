// Notices a lasting drop in the gradients' scale, which a norm that only grows cannot follow.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "varinorm/base/archive.h"

namespace varinorm {

class DropWatch {
 public:
  void add(double length) {
    squares_ += length * length;
    count_ += length > 0;
  }

  // Ends a window, unless it has too few lengths. If their root mean square is a small share of
  // that of some earlier window, returns the share.
  std::optional<double> review() {
    if (count_ < 16) return std::nullopt;
    const double mean = std::exchange(squares_, 0) / std::exchange(count_, 0);
    peak_ = std::max(peak_, mean);
    const double share = std::max(std::sqrt(mean / peak_), 1e-100);  // squares may underflow
    return share < 1.0 / 7 ? std::optional(share) : std::nullopt;
  }

  void double_unit() {
    squares_ /= 4;
    peak_ /= 4;
  }

  void transfer(const Archive& archive) {
    archive.field("squares", squares_);
    archive.field("count", count_);
    archive.field("peak", peak_);
  }

 private:
  double squares_ = 0, count_ = 0, peak_ = 0;
};

}  // namespace varinorm
