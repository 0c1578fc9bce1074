// Minimises f + h, for a smooth convex f and a convex h with a proximal map, by PANOC (Stella,
// Themelis, Sopasakis and Patrinos 2017): L-BFGS on the residual of the proximal gradient step,
// with a line search on the forward-backward envelope.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

class CompositeProblem {
 public:
  virtual ~CompositeProblem() = default;

  // Returns f(x), give or take a constant.
  virtual double smooth(const Vector& x, Vector& gradient) = 0;

  // Sets `out` to the proximal point of step * h at x, and returns h(out).
  virtual double proximal(const Vector& x, double step, Vector& out) = 0;

  // The relative optimality residual of the last proximal point, were it the answer. `gradient` is
  // that of f there.
  virtual double residual(const Vector& gradient) = 0;
};

// Returns the residual of the answer, which is the problem's last proximal point. It stops at the
// level of rounding, or once it has stalled under `acceptable`, or after some thousands of steps.
// `step` is a guess at 1 / (the gradient's Lipschitz constant).
double proximal_descent(CompositeProblem& problem, Vector start, double step, double acceptable);

}  // namespace varinorm
