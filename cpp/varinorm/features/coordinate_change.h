// From another model's coordinates to this one's, for a merge.
#pragma once

#include <span>

#include "varinorm/base/types.h"

namespace varinorm {

// A row z becomes ratios * z + shifts * z_0, and a score s becomes its target's ratio * s + shift.
struct CoordinateChange {
  Vector ratios, shifts;
  Vector target_ratios, target_shifts;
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
  Vector point(const VectorView& other, Index output) const {
    const Index k = output % target_ratios.size();
    Vector moved = target_ratios[k] * other.cwiseQuotient(ratios);
    if (constant != 0) moved[0] += target_shifts[k] / constant - moved.dot(shifts) / ratios[0];
    return moved;
  }
};

}  // namespace varinorm
