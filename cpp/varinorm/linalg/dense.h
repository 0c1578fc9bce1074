// The one seam to dense decompositions.
#pragma once

#include <functional>

#include "varinorm/linalg/types.h"

namespace varinorm {

struct Eigenpairs {
  Vector values;   // ascending
  Matrix vectors;  // one eigenvector a row
};

// Changes a vector's coordinates along eigenvectors, given their eigenvalues.
using SpectralChange = std::function<void(const Vector& eigenvalues, Vector& coordinates)>;

// Reads the lower triangle.
Eigenpairs eigh(const MatrixView& symmetric);

// LAPACK's divide and conquer beats Eigen on all but small matrices; the bindings supply it.
void set_large_eigh(Eigenpairs (*solver)(const MatrixView&));

// Orthonormal rows whose span holds the given rows, by Householder QR: they may be dependent.
Matrix orthonormal_rows(const MatrixView& rows);

}  // namespace varinorm
