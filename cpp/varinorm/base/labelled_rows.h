// The input of one call that learns, and its checks.
#pragma once

#include <optional>
#include <span>

#include "varinorm/base/interrupt.h"
#include "varinorm/base/rows.h"
#include "varinorm/base/task.h"

namespace varinorm {

struct LabelledRows {
  double weight(Index t) const { return weights ? (*weights)[t] : 1; }
  Targets targets_of(Index t) const { return targets.subspan(t * width, width); }
  Index count() const { return order ? std::ssize(*order) : rows.count(); }
  Index row_at(Index i) const { return order ? static_cast<Index>((*order)[i]) : i; }

  // These two are for rows in the order given.
  LabelledRows slice(Index first, Index count) const {
    LabelledRows part = with(rows.slice(first, count));
    part.targets = targets.subspan(first * width, count * width);
    if (weights) part.weights = weights->subspan(first, count);
    return part;
  }
  LabelledRows with(const Rows& other) const {
    return {other, targets, weights, std::nullopt, nullptr, shuffled, width};
  }

  // An error names the first row that is wrong.
  void check(Index features, const Task& task, const InterruptCheck& interrupt,
             double longest = INFINITY) const;

  Rows rows;
  std::span<const double> targets;  // numbers, or class indices, row after row
  std::optional<std::span<const double>> weights;
  std::optional<std::span<const std::int64_t>> order;  // the rows to learn
  double* scores = nullptr;  // gets, for each of them, its progressive scores
  bool shuffled = false;     // the order is random, so there is no drift to follow and no horizon
  Index width = 1;           // targets in a row
  double* stale = nullptr;   // gets, for some rows, scores from as long before as the horizon
  bool checked = false;      // these rows have passed already
};

void check_width(const Rows& rows, Index features);

}  // namespace varinorm
