// Copies of a few of the user's rows, with their targets and weights.
#pragma once

#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/labelled_rows.h"

namespace varinorm {

class KeptRows {
 public:
  Index count() const { return std::ssize(weights); }
  Targets targets_of(Index t) const { return Targets(targets).subspan(t * width_, width_); }
  Index cells() const { return std::ssize(values_); }  // that are not 0
  Rows rows(Index width) const {
    return {values_.data(), columns_.data(), starts_.data(), count(), width};
  }

  LabelledRows labelled(Index width) const {
    return {rows(width), targets, weights, std::nullopt, nullptr, false, width_};
  }

  void add(const Rows& rows, Index t, Targets row_targets, double weight);
  // Or a cell at a time, in the order of their columns.
  void add_cell(Index column, double value) {
    if (value == 0) return;
    columns_.push_back(static_cast<std::int32_t>(column));
    values_.push_back(value);
  }
  void end_row(Targets row_targets, double weight);

  void drop_first(Index count);

  KeptRows permuted(std::span<const Index> places) const;  // column i becomes places[i]

  // Those for which keep(t) holds.
  template <class Keep>
  KeptRows only(Index width, const Keep& keep) const {
    KeptRows kept;
    for (Index t = 0; t < count(); ++t) {
      if (keep(t)) kept.add(rows(width), t, targets_of(t), weights[t]);
    }
    return kept;
  }

  void transfer(const Archive& archive, Index most, Index width, const Task& task);

  std::vector<double> targets, weights;

 private:
  Index width_ = 1;  // targets in a row
  std::vector<double> values_;
  std::vector<std::int32_t> columns_;
  std::vector<std::int64_t> starts_{0};
};

}  // namespace varinorm
