// The ridge of M: a prior precision for each coordinate. When it changes by D, the minimum w of
// lane 0's quadratic moves exactly, by -M^-1 D w under the new M, and the other experts go along.
//
// The first ridge suits noisy data, and would hide a signal that is precise, or that lies in the
// difference of two similar columns. So it follows the evidence of evidence.h.
#pragma once

#include "varinorm/ensemble/preconditioner.h"

namespace varinorm {

class RidgePrior {
 public:
  // `projected` if points will be projected in the norm of M, which loses digits as a sketch does.
  explicit RidgePrior(bool projected) : projected_(projected) {}

  void restart(double row_squares, const Family& family);
  double first() const { return first_; }
  double at(Index i) const { return i < changed_.size() ? changed_[i] : first_; }
  Vector all(Index dimension) const;
  void set(std::span<const Index> coordinates, const Vector& ridges);

  // Each column keeps its ridge in its new unit.
  void follow_units(std::span<const UnitChange> changes, Preconditioner& matrix, Experts& experts,
                    MatrixSpan points) const;

  // After 8, 12, 16, 24, 32, ... rounds.
  static Index next_review(Index rounds);
  // Returns whether the ridge has changed, which takes more rounds than coefficients.
  bool review(Preconditioner& matrix, Experts& experts, MatrixSpan points);

  void transfer(const Archive& archive, Index dimension);

 private:
  bool review_block(Preconditioner& matrix, Experts& experts, MatrixSpan points);
  bool scale_part(const Vector& part, Preconditioner& matrix, Experts& experts, MatrixSpan points);

  bool projected_;
  double first_ = 1;
  Vector changed_;  // of the coordinates that there were at the last change
};

}  // namespace varinorm
