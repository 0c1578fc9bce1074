// How far a model's scores may be off: a standard error is sqrt(leverage) times an output's noise.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

// A difference of two rows has no constant, and is not centred.
enum class RowKind { kWhole, kDifference };

struct Uncertainty {
  Vector leverages;    // z' M^-1 z for each row
  Vector noises;       // for each output, in the user's units
  double typical = 0;  // the leverage of a row like those learned
};

}  // namespace varinorm
