// Sums of outer products, at half the flops of a general product.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

// Rows that make one call to `add_gram` worth its pass over the triangle.
constexpr Index kGramDepth = 192;

// The upper triangle of `gram` gains scale * rows' rows. Entries just below the diagonal change
// too.
void add_gram(MatrixSpan gram, const MatrixView& rows, double scale = 1);

// Copies the upper triangle to the lower.
void mirror_upper(MatrixSpan matrix);

}  // namespace varinorm
