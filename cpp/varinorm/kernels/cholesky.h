// A = R' R for a large matrix that is given whole, by recursion on halves, so that nearly all of
// the work is matrix products.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

class Cholesky {
 public:
  Cholesky() = default;
  // Reads the upper triangle. A pivot that is not positive is raised to the level of rounding.
  explicit Cholesky(Matrix matrix);

  Index size() const { return upper_.rows(); }
  Matrix upper() const { return upper_.triangularView<Eigen::Upper>(); }

  void whiten(MatrixSpan columns) const;    // each becomes R'^-1 times itself
  void unwhiten(MatrixSpan columns) const;  // R^-1
  void solve(MatrixSpan columns) const {    // A^-1
    whiten(columns);
    unwhiten(columns);
  }

  // Columns [first, first + count) of the lower triangle R'^-1, from row `first` on.
  Matrix inverse_panel(Index first, Index count) const;
  double pivot(Index i) const { return upper_(i, i); }

 private:
  Matrix upper_;
};

}  // namespace varinorm
