// Copies of a few of the user's rows, with their targets and weights.
#pragma once

#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/labelled_rows.h"

namespace varinorm {

class KeptRows {
 public:
  Index count() const { return std::ssize(targets); }
  Index cells() const { return std::ssize(values_); }  // that are not 0
  Rows rows(Index width) const {
    return {values_.data(), columns_.data(), starts_.data(), count(), width};
  }

  LabelledRows labelled(Index width) const { return {rows(width), targets, weights, std::nullopt}; }

  void add(const Rows& rows, Index t, double target, double weight);
  // Or a cell at a time, in the order of their columns.
  void add_cell(Index column, double value) {
    if (value == 0) return;
    columns_.push_back(static_cast<std::int32_t>(column));
    values_.push_back(value);
  }
  void end_row(double target, double weight);

  void drop_first(Index count);

  KeptRows permuted(std::span<const Index> places) const;  // column i becomes places[i]

  // Those for which keep(t) holds.
  template <class Keep>
  KeptRows only(Index width, const Keep& keep) const {
    KeptRows kept;
    for (Index t = 0; t < count(); ++t) {
      if (keep(t)) kept.add(rows(width), t, targets[t], weights[t]);
    }
    return kept;
  }

  void transfer(const Archive& archive, Index most, Index width);

  std::vector<double> targets, weights;

 private:
  std::vector<double> values_;
  std::vector<std::int32_t> columns_;
  std::vector<std::int64_t> starts_{0};
};

}  // namespace varinorm
