#include "varinorm/features/first_rows.h"

#include <algorithm>
#include <limits>

#include "varinorm/base/saved_lists.h"

namespace varinorm {

Index FirstRows::calibration_count() const {
  Index reached = std::min<Index>(count(), 1);
  while (reached > 0 && 3 * reached <= count()) reached *= 3;
  return reached;
}

void FirstRows::add(const Rows& rows, Index t, double target, double weight) {
  rows.for_each(t, [&](Index i, double value) {
    if (value == 0) return;
    columns_.push_back(static_cast<std::int32_t>(i));
    values_.push_back(value);
  });
  starts_.push_back(static_cast<std::int64_t>(values_.size()));
  targets.push_back(target);
  weights.push_back(weight);
}

void FirstRows::transfer(const Archive& archive, Index width) {
  constexpr double kMost = std::numeric_limits<double>::max();
  Index count = this->count();
  archive.field("count", count, kEnough);
  transfer_list(archive, "targets", targets, count, -kMost, kMost);
  transfer_list(archive, "weights", weights, count, std::numeric_limits<double>::denorm_min(),
                kMost);
  transfer_list(archive, "starts", starts_, count + 1, 0, static_cast<double>(count * width));
  archive.require(starts_[0] == 0 && std::ranges::is_sorted(starts_), "starts");
  transfer_list(archive, "values", values_, starts_.back(), -kMost, kMost);
  transfer_list(archive, "columns", columns_, starts_.back(), 0, static_cast<double>(width - 1));
  for (Index t = 0; t < count; ++t) {
    const auto end = columns_.begin() + starts_[t + 1];
    archive.require(
        std::adjacent_find(columns_.begin() + starts_[t], end, std::greater_equal()) == end,
        "columns");
  }
}

}  // namespace varinorm
