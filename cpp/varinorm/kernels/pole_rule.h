// Zolotarev's best rational approximation (as in Hale, Higham and Trefethen 2008):
//
//   a^-1/2 = sum_j weight_j / (a + shift_j) on [1, range], to a relative error of 2e-11.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

struct PoleRule {
  Vector shifts, weights;
  double range;
};

// The range is about exp(0.76 * count) / 16.
PoleRule pole_rule(Index count);

// The fewest poles, not always a whole number, that cover this range.
double poles_for_range(double range);

}  // namespace varinorm
