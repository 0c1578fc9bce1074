// A bounded sample of a stream, in its order. Row t stays while u_t times its age is among the
// least, for a uniform u_t. So the latest rows are all there, and each doubling of age has about as
// many as the last: a new season is well covered, and an old one is never lost.
#pragma once

#include "varinorm/base/hashing.h"
#include "varinorm/base/saved_lists.h"
#include "varinorm/basis/training.h"

namespace varinorm {

class Reservoir {
 public:
  static constexpr Index kRows = 1 << 14, kCells = 1 << 21;

  const KeptRows& kept() const { return kept_; }
  // How many rows like these it holds when full.
  Index capacity() const {
    return std::clamp<Index>(kCells * kept_.count() / (kept_.cells() + 1), 1, kRows);
  }

  void add(const Rows& rows, Index t, Targets targets, double weight, Index arrival) {
    kept_.add(rows, t, targets, weight);
    arrivals_.push_back(arrival);
  }

  // A quarter more is let in first, so that thinning costs O(1) a row.
  void thin(Index now, Index features) { thin(now, features, capacity()); }
  void thin(Index now, Index features, Index room) {
    if (kept_.count() <= room + room / 4) return;
    std::vector<double> keys;
    for (const Index arrival : arrivals_)
      keys.push_back(uniform_at(arrival, 1) * static_cast<double>(now - arrival));
    std::vector<double> ranked = keys;
    std::ranges::nth_element(ranked, ranked.begin() + room);
    std::vector<Index> arrivals;
    kept_ = kept_.only(features, [&](Index t) {
      if (keys[t] < ranked[room]) arrivals.push_back(arrivals_[t]);
      return keys[t] < ranked[room];
    });
    arrivals_ = std::move(arrivals);
  }

  // Those that arrived before then. One in eight is held out, the same from build to build.
  TrainingRows before(Index end, Index features) const {
    TrainingRows rows{kept_, features, {}, {}};
    for (Index t = 0; t < kept_.count() && arrivals_[t] < end; ++t)
      (uniform_at(arrivals_[t], 2) < 0.125 ? rows.held_out : rows.learned).push_back(t);
    return rows;
  }

  void permute(std::span<const Index> places) { kept_ = kept_.permuted(places); }
  void transfer(const Archive& archive, Index features, const Task& task) {
    kept_.transfer(archive, 2 * kRows, features, task);
    transfer_list(archive, "arrivals", arrivals_, kept_.count(), 0, 0x1p53);
  }

 private:
  KeptRows kept_;
  std::vector<Index> arrivals_;
};

}  // namespace varinorm
