// Eight models advance together, one in each lane of a vector.
#pragma once

#include "varinorm/kernels/simd.h"

namespace varinorm {

constexpr Index kSeats = simd::kLine;
using Lanes = simd::Line;
using OutputLanes = Eigen::Array<double, kSeats, Eigen::Dynamic>;  // a column for each output

// 1 in the given lane and 0 elsewhere. Multiplying by it beats writing one entry of a vector.
inline Lanes only(Index lane) { return (Lanes{0, 1, 2, 3, 4, 5, 6, 7} == lane).cast<double>(); }

inline Eigen::Map<Vector> as_vector(Lanes& lanes) { return {lanes.data(), kSeats}; }

}  // namespace varinorm
