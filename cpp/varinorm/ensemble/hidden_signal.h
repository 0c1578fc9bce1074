// A matrix that holds the rounding of single precision cannot tell a direction v that the rows
// barely span from one that they miss. What the rows would gain along it is slope^2 / v'Gv, and
// only the slope is known. So v'Gv is measured on the next rows themselves, in double precision.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/ensemble/lanes.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

class HiddenSignal {
 public:
  HiddenSignal() = default;
  // `direction` has a row for each output. `pull` is slope^2 / (rows so far * their loss).
  HiddenSignal(const Matrix& direction, double pull);

  // `steps` are those of the experts on this row, kExperts for each output.
  void observe(const VectorView& row, double curvature, const double* steps);
  // Of the loss, now that M has `rounds` rows.
  double share(const Metric& matrix, Index rounds) const;
  // Whether v explains over a quarter of the new rows' residuals. For Gaussians with correlation
  // r, this squared score is r^2 / (1 + r^2) a row.
  bool dominates() const { return agreement_ * agreement_ > 0.2 * rows_ * agreement_squares_; }

  void stretch(Index coordinate, double ratio);
  void grow(Index dimension);
  void transfer(const Archive& archive, Index dimension, Index most_outputs);

 private:
  Matrix direction_, image_;  // v, and Gv over the new rows
  double pull_ = 0, rows_ = 0, curvature_ = 0, agreement_ = 0, agreement_squares_ = 0;
};

}  // namespace varinorm
