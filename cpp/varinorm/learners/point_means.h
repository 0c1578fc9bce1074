// The plain mean of the points played, and one in which round t has weight near t^8 (Shamir and
// Zhang 2013). The weights change only between windows, so one running sum serves both means.
// Points are offsets from the learner's start, and `held` is the part of that sum in the norm.
#pragma once

#include <cmath>

#include "varinorm/base/archive.h"
#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"

namespace varinorm {

class PointMeans {
 public:
  explicit PointMeans(Index dimension)
      : open_sum_(large_zeros(dimension)),
        closed_sum_(large_zeros(dimension)),
        recent_(large_zeros(dimension)) {}

  void add(const auto& offsets) {
    for_stretches(offsets.size(), [&](auto piece) { piece(open_sum_) += piece(offsets); });
  }

  // Closing a window costs O(d), which a sparse round must not feel.
  Index window_end() const { return closed_ + 1 + closed_ / 8 + open_sum_.size() / 1024; }

  Vector plain(const Vector& held, Index rounds) const {
    return (closed_sum_ + open_sum_ + held) / static_cast<double>(rounds);
  }

  Vector recent(const Vector& held, Index rounds) const {
    if (rounds == closed_) return recent_;
    const double kept =
        std::pow(static_cast<double>(closed_ - first_) / static_cast<double>(rounds - first_), 9);
    return kept * recent_ + (1 - kept) / static_cast<double>(rounds - closed_) * (open_sum_ + held);
  }

  void close_window(const Vector& held, Index rounds, Vector recent) {
    recent_ = std::move(recent);
    closed_sum_ += open_sum_ + held;
    open_sum_.setZero();
    closed_ = rounds;
  }

  // The start moves by `move`, between windows. The recent mean begins again.
  void shift(const Vector& move) {
    closed_sum_ -= static_cast<double>(closed_) * move;
    recent_ -= move;
    first_ = closed_;
  }

  void transfer(const Archive& archive, Index rounds) {
    archive.field("open_sum", open_sum_);
    archive.field("closed_sum", closed_sum_);
    archive.field("recent", recent_);
    archive.field("closed", closed_, rounds);
    archive.field("first", first_, closed_);
  }

 private:
  Vector open_sum_, closed_sum_, recent_;
  Index closed_ = 0, first_ = 0;  // rounds: in closed windows, and before the recent mean began
};

}  // namespace varinorm
