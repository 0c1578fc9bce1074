// The squared loss from one pass of sums, with its ridge chosen from them.
#pragma once

#include "varinorm/batch/slopes.h"
#include "varinorm/ensemble/ensemble.h"

namespace varinorm {

// Fills in the points, the curvature without its ridges, the ridges and the residual squares.
Solution solve_least_squares(Shards& shards, const SquaresRequest& request, Index rows,
                             const InterruptCheck& check);

}  // namespace varinorm
