// Eight experts advance together, one in each lane of a vector:
//
//   lanes 0-2  implicit Newton steps with gains 1, 3 and 20;
//   lanes 3-5  trackers: the same with gains that grow with the stream, so that they follow drift;
//   lane 6     the running average of lane 2, held as (average - lane 2) / decay;
//   lane 7     the paper's learner, held as its leader M^-1 theta.
#pragma once

#include "varinorm/kernels/simd.h"

namespace varinorm {

constexpr Index kExperts = simd::kLine;
constexpr Index kNewton = 0, kAveraged = 2, kSlowTracker = 3, kAverage = 6, kBettor = 7;

using Lanes = simd::Line;
using OutputLanes = Eigen::Array<double, kExperts, Eigen::Dynamic>;  // a column for each output

// 1 in the given lane and 0 elsewhere. Multiplying by it beats writing one entry of a vector.
inline Lanes only(Index lane) { return (Lanes{0, 1, 2, 3, 4, 5, 6, 7} == lane).cast<double>(); }

// 1 in the lanes that take Newton steps, and so hold whole points.
inline Lanes stepping_lanes() { return 1 - only(kAverage) - only(kBettor); }

template <class Values>
Eigen::Map<Vector> as_vector(Values& values) {
  return {values.data(), std::ssize(values)};
}

// Two classes have one score s, which becomes (-s / 2, s / 2). New classes start at 0.
// Each output has `width` adjacent columns.
inline Matrix with_outputs(const MatrixView& values, Index width, Index outputs) {
  Matrix grown = Matrix::Zero(values.rows(), width * outputs);
  if (values.cols() == width && outputs > 1) {
    grown.leftCols(width) = -0.5 * values;
    grown.middleCols(width, width) = 0.5 * values;
  } else {
    grown.leftCols(values.cols()) = values;
  }
  return grown;
}

}  // namespace varinorm
