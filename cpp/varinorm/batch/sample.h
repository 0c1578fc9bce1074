// The first pass. It checks the rows, draws a few of them, and sees what the weights are like.
#pragma once

#include "varinorm/batch/pass.h"
#include "varinorm/features/warm_up.h"

namespace varinorm {

struct Sample {
  void merge(const Sample& other);
  void transfer(const Archive& archive);

  bool has_room(const KeptRows& rows) const {
    return rows.count() < most_rows && rows.cells() < most_cells;
  }

  // Rows heavier than this stand for many equal ones. Infinite unless the rows are a table of
  // counts, in which many have a twin with another label, and none a twin with the same.
  double counted_above() const;

  Task task;
  Index features = 0, rows = 0;
  Index most_rows = 0, most_cells = 0;  // to draw
  double least_weight = INFINITY, most_weight = 0;
  KeptRows drawn;
  std::vector<double> keys;                      // of the rows drawn: the least, ascending
  std::vector<std::pair<double, double>> cells;  // the least hashes of rows, with their labels
};

struct SampleRequest {
  static constexpr Index kKind = 0;
  using Sums = Sample;

  void check(const LabelledRows& input, const InterruptCheck& interrupt) const {
    input.check(features, task, interrupt);
  }
  Costs costs() const { return {100, 1, 1e6}; }
  Sample empty_sums() const;
  void add(Sample& sample, const Stretch& stretch) const;
  void transfer(const Archive& archive);

  Index features = 0;
  Task task;
  Index seed = 0;
  Index most_rows = WarmUp::kRows, most_cells = Index{1} << 53;
};

}  // namespace varinorm
