#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

// One step of Frequent Directions on a full sketch B, given its Gram matrix in some inner product.
// The squared singular values fall by delta, the first that is not kept, so that
// B'B + delta * I never decreases. The first half of `rows` and of `gram` get the result; returns
// delta.
double shrink_sketch(MatrixSpan rows, MatrixSpan gram);

}  // namespace varinorm
