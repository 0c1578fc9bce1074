#include "varinorm/domains/box.h"

#include "varinorm/base/pool.h"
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

bool Box::contains(const VectorView& u) const {
  const Vector inside = project_diagonal(u, Vector::Zero(u.size())).point;
  return (u - inside).lpNorm<Eigen::Infinity>() <=
         kComparatorSlack * inside.lpNorm<Eigen::Infinity>();
}

bool Box::accepts(const VectorView& v) const {
  return (v.array() >= shape().lower.array() && v.array() <= shape().upper.array()).all();
}

Projection Box::project_diagonal(const VectorView& v, Vector weights) const {
  Projection result{Vector(v.size()), std::move(weights)};
  for_stretches(v.size(), [&](auto piece) {
    piece(result.point) = piece(v).cwiseMax(piece(shape().lower)).cwiseMin(piece(shape().upper));
    piece(result.normal).array() *= (piece(v) - piece(result.point)).array();
  });
  return result;
}

}  // namespace varinorm
