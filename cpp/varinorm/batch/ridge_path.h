// The ridge for any loss, by cross-validation along a path of warm starts.
#pragma once

#include "varinorm/batch/minimiser.h"

namespace varinorm {

// The minimiser has some folds. It is left with none, at their mean near the ridge that is
// returned.
double follow_ridge_path(Minimiser& minimiser, Index folds, double first_ridge, double rows,
                         double tolerance);

}  // namespace varinorm
