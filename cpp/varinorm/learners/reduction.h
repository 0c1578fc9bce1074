// Algorithm 2: the surrogate gradient that lets an unconstrained learner play inside a domain.
#pragma once

#include <string>

#include "varinorm/norms/norm.h"

namespace varinorm {

// "tight" is Cutkosky's (ICML 2020); "paper" halves the gradient, and doubles the bound.
enum class Reduction { kTight, kPaper };
Reduction reduction_named(const std::string& name);

// Returns surrogate - gradient, and turns the gradient's outlook into the surrogate's.
// `normal` is M (v - w), for the unconstrained point v and its projection w.
Vector surrogate_correction(Reduction reduction, const Vector& gradient, const Vector& normal,
                            Norm& norm, Outlook& outlook);

}  // namespace varinorm
