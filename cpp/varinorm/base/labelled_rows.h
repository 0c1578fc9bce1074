// The input of one call that learns, and its checks.
#pragma once

#include <optional>
#include <span>

#include "varinorm/base/interrupt.h"
#include "varinorm/base/rows.h"

namespace varinorm {

struct LabelledRows {
  double weight(Index t) const { return weights ? (*weights)[t] : 1; }
  Index count() const { return order ? std::ssize(*order) : rows.count(); }
  Index row_at(Index i) const { return order ? static_cast<Index>((*order)[i]) : i; }

  // These two are for rows in the order given.
  LabelledRows slice(Index first, Index count) const {
    LabelledRows part = with(rows.slice(first, count));
    part.targets = targets.subspan(first, count);
    if (weights) part.weights = weights->subspan(first, count);
    return part;
  }
  LabelledRows with(const Rows& other) const {
    return {other, targets, weights, std::nullopt, nullptr, shuffled};
  }

  // `classes` is 0 for regression. An error names the first row that is wrong.
  void check(Index features, Index classes, const InterruptCheck& interrupt,
             double longest = INFINITY) const;

  Rows rows;
  std::span<const double> targets;  // numbers, or class indices
  std::optional<std::span<const double>> weights;
  std::optional<std::span<const std::int64_t>> order;  // the rows to learn
  double* scores = nullptr;  // gets, for each of them, its progressive scores
  bool shuffled = false;     // the order is random, so there is no drift to follow and no horizon
};

void check_width(const Rows& rows, Index features);
void check_target(double target, Index classes, Index row);

}  // namespace varinorm
