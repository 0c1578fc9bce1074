// From another model's coordinates to this one's, for a merge.
#pragma once

#include <span>

#include "varinorm/base/types.h"

namespace varinorm {

// A row z becomes ratios * z + shifts * z_0, and a score s becomes target_ratio * s + target_shift.
struct CoordinateChange {
  Vector ratios, shifts;
  double target_ratio, target_shift;
  double constant;          // this model's z_0
  double weight_ratio = 1;  // of the units of sample weight

  // The rows have only these coordinates, of which the first is the constant's.
  void apply_to_rows(MatrixSpan rows, std::span<const Index> coordinates) const {
    const Vector own_ratios = ratios(coordinates), own_shifts = shifts(coordinates);
    for (Index t = 0; t < rows.rows(); ++t) {
      const double first = rows(t, 0);
      rows.row(t) =
          (rows.row(t).transpose().cwiseProduct(own_ratios) + first * own_shifts).transpose();
    }
  }

  // The point that gives the same scores.
  Vector point(const VectorView& other) const {
    Vector moved = target_ratio * other.cwiseQuotient(ratios);
    if (constant != 0) moved[0] += target_shift / constant - moved.dot(shifts) / ratios[0];
    return moved;
  }
};

}  // namespace varinorm
