// Householder's reduction A = H T H', with H = ... H_3 H_2 and H_i = I - v_i v_i'.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

struct Tridiagonal {
  Vector diagonal, below;  // below[i] is T(i + 1, i)
  Matrix reflectors;       // row i is v_i: zero from entry i on, and of squared length 2 or 0
};

// Of scale * A, from its lower triangle; the scale should bring the largest entry near 1.
// 4n^3 / 3 flops, in one pass over the remaining triangle for each row.
Tridiagonal tridiagonalise(const MatrixView& symmetric, double scale);

// x = H' x
void reflect(const Matrix& reflectors, VectorSpan x);

// Turns eigenvectors of T, in rows, into those of A. 2n^3 flops.
void reflect_back(const Matrix& reflectors, Matrix& vectors);

}  // namespace varinorm
