// Ridge regression from running sums, on columns in units of their standard deviations. Classes
// have one-hot targets, and their scores are then scaled to be logits.
#pragma once

#include "varinorm/batch/class_sample.h"
#include "varinorm/batch/running_sums.h"
#include "varinorm/kernels/cholesky.h"
#include "varinorm/models/uncertainty.h"

namespace varinorm {

struct RidgeSolution {
  Matrix by_feature;  // a row for each feature, and a column for each output
  Vector intercepts;
};

// What the standard errors need, which is as large as the sums.
struct RidgePosterior {
  Uncertainty uncertainty(const Rows& rows, RowKind kind) const;

  std::vector<Index> columns;  // that vary
  Vector origin, inverses, noises;
  Cholesky factor;
  double rows = 0;
  bool centred = false;
};

// The sums have been flushed. `posterior` may be null.
RidgeSolution solve_ridge(const RunningSums& sums, const ClassSample& sample, bool centred,
                          const InterruptCheck& check, RidgePosterior* posterior = nullptr);

}  // namespace varinorm
