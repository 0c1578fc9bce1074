#include "varinorm/domains/box.h"

#include "varinorm/domains/support.h"

namespace varinorm {

Box::Box(Vector lower, Vector upper, bool any_dimension)
    : CoordinateSet({"box", std::move(lower), std::move(upper), std::nullopt}),
      any_dimension_(any_dimension) {
  for (Index i = 0; i < shape().lower.size(); ++i) {
    const double low = shape().lower[i], high = shape().upper[i];
    if (low <= high && low < kInfinity && high > -kInfinity) continue;
    throw std::invalid_argument(message("the box is empty: lower is ", low, " and upper is ", high,
                                        any_dimension ? "" : message(" at entry ", i)));
  }
}

std::unique_ptr<Domain> Box::for_dimension(Index dimension) const {
  if (any_dimension_) {
    return std::make_unique<Box>(Vector::Constant(dimension, shape().lower[0]),
                                 Vector::Constant(dimension, shape().upper[0]), true);
  }
  if (shape().lower.size() != dimension) {
    throw std::invalid_argument(message("the box has bounds for ", shape().lower.size(),
                                        " coordinates, but the dimension is ", dimension));
  }
  return std::make_unique<Box>(shape().lower, shape().upper);
}

Vector Box::clipped(const VectorView& v) const {
  return v.cwiseMax(shape().lower).cwiseMin(shape().upper);
}

bool Box::contains(const VectorView& u) const {
  const Vector inside = clipped(u);
  return (u - inside).lpNorm<Eigen::Infinity>() <=
         kComparatorSlack * inside.lpNorm<Eigen::Infinity>();
}

bool Box::accepts(const VectorView& v) const {
  return (v.array() >= shape().lower.array() && v.array() <= shape().upper.array()).all();
}

Projection Box::project_diagonal(const VectorView& v, Vector weights) const {
  Projection result{clipped(v), std::move(weights)};
  result.normal.array() *= (v - result.point).array();
  return result;
}

}  // namespace varinorm
