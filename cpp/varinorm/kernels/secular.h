// The eigenproblem of diag(poles) + z z', with the poles strictly increasing and no z_i negligible.
#pragma once

#include "varinorm/kernels/dense.h"

namespace varinorm {

// The values are the roots of 1 + sum z_i^2 / (pole_i - x). The vectors use the z for which the
// computed roots are exact (Gu and Eisenstat), which keeps them orthogonal. O(n^2).
Eigenpairs solve_secular(const Vector& poles, const Vector& z);

}  // namespace varinorm
