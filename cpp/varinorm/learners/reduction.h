// Algorithm 2: the surrogate gradient that lets an unconstrained learner play inside a domain.
#pragma once

#include <string>

#include "varinorm/norms/norm.h"

namespace varinorm {

// "tight" is Cutkosky's (ICML 2020); "paper" halves the gradient, and doubles the bound.
enum class Reduction { kTight, kPaper };
Reduction reduction_named(const std::string& name);

class Surrogate {
 public:
  explicit Surrogate(Reduction reduction) : reduction_(reduction) {}

  // How much the surrogate multiplies the regret bound.
  double bound_factor() const { return reduction_ == Reduction::kPaper ? 2 : 1; }

  // Returns surrogate - gradient, and turns the gradient's outlook into the surrogate's.
  // `normal` is M (v - w), for the unconstrained point v and its projection w.
  const Vector& correction(const Vector& gradient, const Vector& normal, Norm& norm,
                           Outlook& outlook);

 private:
  Reduction reduction_;
  Vector correction_, unit_, offset_;  // kept, since fresh memory costs a wide round a third more
};

}  // namespace varinorm
