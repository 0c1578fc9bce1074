// Ridge regression from running sums, on columns in units of their standard deviations. Classes
// have one-hot targets, and their scores are then scaled to be logits.
#pragma once

#include "varinorm/batch/class_sample.h"
#include "varinorm/batch/running_sums.h"

namespace varinorm {

struct RidgeSolution {
  Matrix by_feature;  // a row for each feature, and a column for each output
  Vector intercepts;
};

// The sums have been flushed.
RidgeSolution solve_ridge(const RunningSums& sums, const ClassSample& sample, bool centred,
                          const InterruptCheck& check);

}  // namespace varinorm
