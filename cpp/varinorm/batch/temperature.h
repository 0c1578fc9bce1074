// The factor that turns least-squares scores into logits.
#pragma once

#include <span>

#include "varinorm/base/types.h"

namespace varinorm {

// Minimises the weighted log-loss of softmax(factor * scores + offsets), with a row of scores for
// each label. It is at least 1, so that the scores keep their order.
double fit_inverse_temperature(const Matrix& scores, const Vector& offsets,
                               std::span<const Index> labels, const Vector& weights);

}  // namespace varinorm
