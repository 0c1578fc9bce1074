// The one seam to dense decompositions.
#pragma once

#include <functional>

#include "varinorm/base/types.h"

namespace varinorm {

struct Eigenpairs {
  Vector values;   // ascending
  Matrix vectors;  // one eigenvector a row
};

// Changes a vector's coordinates along eigenvectors, given their eigenvalues.
using SpectralChange = std::function<void(const Vector& eigenvalues, Vector& coordinates)>;

// Reads the lower triangle.
Eigenpairs eigh(const MatrixView& symmetric);

}  // namespace varinorm
