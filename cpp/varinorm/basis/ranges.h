// The range of each column so far. A cell is scored as if it lay at most one range beyond it.
//
// A range starts as the point 0, or as an input's knots, and a row widens it only to its own
// clipped cell. So it follows a trend, and a glitch no more than doubles it.
#pragma once

#include <algorithm>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"
#include "varinorm/basis/knots.h"
#include "varinorm/features/deviations.h"

namespace varinorm {

class Ranges {
 public:
  double low(Index i) const { return ranges_[i].low; }
  double high(Index i) const { return ranges_[i].high; }

  // A column that has never varied has no coefficient yet, and so needs no bounds.
  double clipped(Index i, double cell) const {
    const auto [low, high] = ranges_[i];
    return low < high ? std::clamp(cell, low - (high - low), high + (high - low)) : cell;
  }

  // Calls visit(i, cell) for at least each cell that is not 0, or that clipping would move.
  template <class Visit>
  void for_each_cell(const Rows& rows, Index t, Visit&& visit) const {
    for_each_deviation(rows, t, inputs_, [](Index) { return 0.0; }, visit);
  }

  // Returns whether no cell needs clipping. Only then does a row that is `learned` widen them.
  bool admit(const Rows& rows, Index t, bool learned) {
    bool inside = true, near = true;
    for_each_cell(rows, t, [&](Index i, double cell) {
      if (cell >= ranges_[i].low && cell <= ranges_[i].high) [[likely]]
        return;
      inside = false;
      near &= clipped(i, cell) == cell;
    });
    if (near && !inside && learned) widen(rows, t);
    return near;
  }
  void widen(const Rows& rows, Index t) {
    for_each_cell(rows, t, [&](Index i, double cell) {
      cell = clipped(i, cell);
      ranges_[i] = {std::min(ranges_[i].low, cell), std::max(ranges_[i].high, cell)};
    });
  }

  void follow(const Knots& knots) {
    for (const Index i : inputs_) ranges_[i] = {std::min(low(i), 0.0), std::max(high(i), 0.0)};
    inputs_ = knots.columns();
    for (Index j = 0; j < knots.inputs(); ++j)
      ranges_[inputs_[j]] = {knots.at(j, 0), knots.at(j, knots.count(j) - 1)};
  }

  void grow(Index features) { resize_with_room(ranges_, features); }
  void permute(std::span<const Index> places) { move_to_places(ranges_, places); }  // no input
  void merge(const Ranges& other) {
    for (Index i = 0; i < std::ssize(ranges_); ++i)
      ranges_[i] = {std::min(low(i), other.low(i)), std::max(high(i), other.high(i))};
  }

  void transfer(const Archive& archive, const Knots& knots) {
    if (archive.loading()) std::ranges::fill(ranges_, Range{});
    inputs_ = knots.columns();
    const auto used =
        transfer_used(archive, std::ssize(ranges_), [&](Index i) { return low(i) < high(i); });
    transfer_values(archive, "lows", std::ssize(used), -INFINITY, INFINITY,
                    [&](Index j) -> double& { return ranges_[used[j]].low; });
    transfer_values(archive, "highs", std::ssize(used), -INFINITY, INFINITY,
                    [&](Index j) -> double& { return ranges_[used[j]].high; });
  }

 private:
  struct Range {
    double low = 0, high = 0;
  };

  std::vector<Range> ranges_;
  std::vector<Index> inputs_;  // only their ranges may leave out 0
};

}  // namespace varinorm
