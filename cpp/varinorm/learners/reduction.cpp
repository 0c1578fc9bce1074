#include "varinorm/learners/reduction.h"

#include <cmath>
#include <stdexcept>

namespace varinorm {

Reduction reduction_named(const std::string& name) {
  if (name == "tight") return Reduction::kTight;
  if (name == "paper") return Reduction::kPaper;
  throw std::invalid_argument(message("reduction must be 'tight' or 'paper', got '", name, "'"));
}

const Vector& Surrogate::correction(const Vector& gradient, const Vector& normal, Norm& norm,
                                    Outlook& outlook) {
  // surrogate = share * gradient + push * unit, where unit is the normal at dual length 1.
  const double share = 1 / bound_factor();
  double dual_squared = share * share * outlook.dual_squared;

  if (const double largest = normal.lpNorm<Eigen::Infinity>(); largest > 0) {
    // Solving for v - w, rather than subtracting, keeps it true to the normal when v is barely
    // outside; without that the surrogate could be longer than the gradient.
    unit_ = normal / largest;
    offset_.resize(normal.size());
    norm.solve(unit_, offset_);
    const double length = std::sqrt(unit_.dot(offset_)), outward = gradient.dot(offset_) / length;
    const double push = reduction_ == Reduction::kPaper ? 0.5 * std::sqrt(outlook.dual_squared)
                                                        : std::max(0.0, -outward);
    correction_ = (share - 1) * gradient + push / length * unit_;
    if (norm.quadratic()) {
      dual_squared = std::max(0.0, dual_squared + push * (2 * share * outward + push));
    } else {
      unit_ = gradient + correction_;
      norm.solve(unit_, offset_);
      dual_squared = unit_.dot(offset_);
    }
  } else {
    correction_ = (share - 1) * gradient;
  }
  outlook.dual_squared = dual_squared;
  outlook.alignment += correction_.dot(norm.leader());
  return correction_;
}

}  // namespace varinorm
