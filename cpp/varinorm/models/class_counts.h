// How many rows each class has had, and when: enough to see that rows came sorted by class.
#pragma once

#include <cmath>
#include <optional>

#include "varinorm/base/archive.h"

namespace varinorm {

class ClassCounts {
 public:
  void grow(Index classes) {
    counts_.conservativeResizeLike(Vector::Zero(classes));
    last_seen_.conservativeResizeLike(Vector::Zero(classes));
  }
  void count(Index label) {
    ++counts_[label];
    last_seen_[label] = ++rows_;
  }
  // Of rows in no order.
  void assign(Vector counts) {
    counts_ = std::move(counts);
    last_seen_.setConstant(rows_ = counts_.sum());
  }
  void merge(const ClassCounts& other) { assign(counts_ + other.counts_); }

  // One that should have had hundreds of rows since its last, over a third of the stream or more.
  std::optional<Index> absent() const {
    for (Index k = 0; k < counts_.size(); ++k) {
      const double since = rows_ - last_seen_[k];
      if (counts_[k] >= 20 && since * counts_[k] > 200 * last_seen_[k] && 3 * since > rows_)
        return k;
    }
    return std::nullopt;
  }

  // Whether knowing a row's shard tells a twentieth of its label's entropy, and beyond chance.
  bool differs_from(const ClassCounts& other) const {
    const auto entropy = [](const Vector& counts) {
      return -(counts.array() * ((counts.array() + 1e-300) / (counts.sum() + 1e-300)).log()).sum();
    };
    const double whole = entropy(counts_ + other.counts_);
    const double information = whole - entropy(counts_) - entropy(other.counts_);
    return information > std::max(whole / 20, 15 + static_cast<double>(counts_.size()));
  }

  void transfer(const Archive& archive) {
    archive.field("counts", counts_);
    archive.field("last_seen", last_seen_);
    if (archive.loading()) rows_ = counts_.sum();
  }

 private:
  Vector counts_, last_seen_;
  double rows_ = 0;
};

}  // namespace varinorm
