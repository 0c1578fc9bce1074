#include "varinorm/learners/reduction.h"

#include <cmath>
#include <stdexcept>

namespace varinorm {

Reduction reduction_named(const std::string& name) {
  if (name == "tight") return Reduction::kTight;
  if (name == "paper") return Reduction::kPaper;
  throw std::invalid_argument(message("reduction must be 'tight' or 'paper', got '", name, "'"));
}

Vector surrogate_correction(Reduction reduction, const Vector& gradient, const Vector& normal,
                            Norm& norm, Outlook& outlook) {
  // surrogate = share * gradient + push * unit, where unit is the normal at dual length 1.
  const double share = reduction == Reduction::kPaper ? 0.5 : 1;
  Vector correction = (share - 1) * gradient;
  double dual_squared = share * share * outlook.dual_squared;

  if (const double largest = normal.lpNorm<Eigen::Infinity>(); largest > 0) {
    // Solving for v - w, rather than subtracting, keeps it true to the normal when v is barely
    // outside; without that the surrogate could be longer than the gradient.
    Vector unit = normal / largest, offset(normal.size());
    norm.solve(unit, offset);
    const double length = std::sqrt(unit.dot(offset)), outward = gradient.dot(offset) / length;
    const double push = reduction == Reduction::kPaper ? 0.5 * std::sqrt(outlook.dual_squared)
                                                       : std::max(0.0, -outward);
    correction += push / length * unit;
    if (norm.quadratic()) {
      dual_squared = std::max(0.0, dual_squared + push * (2 * share * outward + push));
    } else {
      unit = gradient + correction;
      norm.solve(unit, offset);
      dual_squared = unit.dot(offset);
    }
  }
  outlook.dual_squared = dual_squared;
  outlook.alignment += correction.dot(norm.leader());
  return correction;
}

}  // namespace varinorm
