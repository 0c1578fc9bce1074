#include "varinorm/features/kept_rows.h"

#include <algorithm>
#include <limits>

#include "varinorm/base/saved_lists.h"

namespace varinorm {

void KeptRows::add(const Rows& rows, Index t, Targets row_targets, double weight) {
  rows.for_each(t, [&](Index i, double value) { add_cell(i, value); });
  end_row(row_targets, weight);
}

KeptRows KeptRows::permuted(std::span<const Index> places) const {
  KeptRows moved;
  std::vector<std::pair<Index, double>> cells;
  for (Index t = 0; t < count(); ++t, cells.clear()) {
    rows(std::ssize(places)).for_each(t, [&](Index i, double x) {
      cells.emplace_back(places[i], x);
    });
    std::ranges::sort(cells);
    for (const auto& [i, value] : cells) moved.add_cell(i, value);
    moved.end_row(targets_of(t), weights[t]);
  }
  return moved;
}

void KeptRows::end_row(Targets row_targets, double weight) {
  starts_.push_back(static_cast<std::int64_t>(values_.size()));
  width_ = std::ssize(row_targets);
  for (const double target : row_targets) targets.push_back(target);
  weights.push_back(weight);
}

void KeptRows::drop_first(Index count) {
  const auto drop = [](auto& list, Index size) { list.erase(list.begin(), list.begin() + size); };
  const auto cells = starts_[count];
  drop(values_, cells);
  drop(columns_, cells);
  drop(targets, count * width_);
  drop(weights, count);
  drop(starts_, count);
  for (auto& start : starts_) start -= cells;
}

void KeptRows::transfer(const Archive& archive, Index most, Index width, const Task& task) {
  constexpr double kMost = std::numeric_limits<double>::max();
  Index count = this->count();
  archive.field("count", count, most);
  width_ = task.targets;
  transfer_list(archive, "targets", targets, count * width_, -kMost, kMost);
  for (Index i = 0; archive.loading() && i < count * width_; ++i)
    task.check(targets[i], i / width_);
  transfer_list(archive, "weights", weights, count, std::numeric_limits<double>::denorm_min(),
                kMost);
  transfer_list(archive, "starts", starts_, count + 1, 0,
                static_cast<double>(count) * static_cast<double>(width));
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
