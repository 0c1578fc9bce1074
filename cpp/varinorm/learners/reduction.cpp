#include "varinorm/learners/reduction.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/base/pool.h"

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
  const Index size = normal.size();
  for (Vector* work : {&unit_, &offset_, &correction_}) work->resize(size);

  if (const double largest = normal.lpNorm<Eigen::Infinity>(); largest > 0) {
    // Solving for v - w, rather than subtracting, keeps it true to the normal when v is barely
    // outside; without that the surrogate could be longer than the gradient.
    for_stretches(size, [&](auto piece) { piece(unit_) = piece(normal) / largest; });
    norm.solve(unit_, offset_);
    const Eigen::Array2d dots = for_stretches(size, [&](auto piece) {
      return Eigen::Array2d(piece(unit_).dot(piece(offset_)), piece(gradient).dot(piece(offset_)));
    });
    const double length = std::sqrt(dots[0]), outward = dots[1] / length;
    const double push = reduction_ == Reduction::kPaper ? 0.5 * std::sqrt(outlook.dual_squared)
                                                        : std::max(0.0, -outward);
    for_stretches(size, [&](auto piece) {
      piece(correction_) = (share - 1) * piece(gradient) + push / length * piece(unit_);
    });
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
  const Vector& leader = norm.leader();
  outlook.alignment +=
      for_stretches(size, [&](auto piece) { return piece(correction_).dot(piece(leader)); });
  return correction_;
}

}  // namespace varinorm
