// The ridge for least squares, from sums alone. It minimises the sum of two criteria, each twice a
// negative logarithm: generalised cross-validation, which assumes no model but is erratic near
// interpolation, and the evidence, which is steady but assumes a Gaussian one,
//
//   n log(RSS / (n - dof)^2)   and   n log(RSS + ridge |w|^2) + log det(I + G / ridge).
//
// With G reduced to a tridiagonal matrix, each ridge costs O(d).
#pragma once

#include <vector>

#include "varinorm/base/interrupt.h"
#include "varinorm/base/types.h"

namespace varinorm {

// Of centred rows Z and targets y: G = Z'Z and Z'y, or in the dual Z Z' and y.
struct LeastSquares {
  const Matrix& gram;  // whole
  Matrix moments;      // a column for each target
  Vector squares;      // y'y
  double free_rows;    // n: the rows, less one for an intercept
  bool dual = false;
};

struct RidgeChoice {
  double ridge;
  double criterion = 0;  // its least value, which compares other columns for the same targets
};

// One for each target.
std::vector<RidgeChoice> choose_ridges(const LeastSquares& problem, const InterruptCheck& check);

}  // namespace varinorm
