#pragma once

#include "varinorm/kernels/dense.h"

namespace varinorm {

// The eigenpairs of A + g g' from those of A: O(d^2) for the values, and one product of
// 2 n^2 d flops for the n vectors that do not deflate.
Eigenpairs eigh_update(Eigenpairs pairs, const VectorView& g);

}  // namespace varinorm
