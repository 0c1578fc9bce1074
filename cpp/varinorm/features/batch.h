// Standardised rows that wait to be learned, and the changes of unit that may follow them.
#pragma once

#include <span>
#include <vector>

#include "varinorm/base/task.h"

namespace varinorm {

struct Example {
  Targets targets;
  double weight;
  bool shuffled = false;    // so the latest residuals say nothing about the next row
  double* stale = nullptr;  // gets the scores of a snapshot, if one judges this row
  // Null, or the scores about which the loss is replaced by its quadratic expansion.
  const double* anchor = nullptr;
};

struct Entry {
  Entry() {}  // so that making room for some costs nothing
  Entry(Index coordinate, double value) : coordinate(coordinate), value(value) {}

  Index coordinate;
  double value;
};

// The rows are in `dense`, or in `entries` if the batch is sparse. Coordinate 0 is the constant.
struct Batch {
  Index count() const { return std::ssize(examples); }
  std::span<const Entry> row(Index t) const {
    return {entries.data() + (t > 0 ? ends[t - 1] : 0), entries.data() + ends[t]};
  }
  void clear() {
    examples.clear();
    entries.clear();
    ends.clear();
  }
  // Grows by doubling, so that a model fed single rows holds no block of them.
  void make_room(Index most, Index width, Index outputs) {
    if (count() == 0 && (targets.rows() < most || targets.cols() < outputs))
      targets.resize(most, outputs);
    if (count() < predictions.rows()) return;
    const Index rows = std::min(2 * count() + 1, most);
    dense.conservativeResize(rows, sparse ? 0 : width);
    predictions.resize(rows, outputs);
  }

  bool sparse = false;
  std::vector<Example> examples;
  Matrix targets;  // that the examples point to
  Matrix dense;
  std::vector<Entry> entries;
  std::vector<std::size_t> ends;
  Matrix predictions;  // whoever learns the rows writes their scores from just before
};

// What was learned is to be as if this coordinate of every row had been divided by `ratio`.
struct UnitChange {
  // So large that the earlier cells count as zeros, and so small that rescaling keeps its digits.
  static constexpr double kForget = 0x1p20;

  Index coordinate;
  double ratio;
};

struct UnitChanges {
  // For each output. Several quantiles share a target.
  Eigen::ArrayXd output_ratios(Index outputs) const {
    return targets.replicate(outputs / targets.size(), 1);
  }

  std::vector<UnitChange> columns;
  Eigen::ArrayXd targets;  // ratios likewise. An infinite one voids all that was learned
  double weight = 1;
};

}  // namespace varinorm
