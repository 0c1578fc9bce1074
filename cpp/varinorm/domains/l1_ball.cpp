#include "varinorm/domains/l1_ball.h"

#include "varinorm/domains/simplex.h"
#include "varinorm/domains/support.h"

namespace varinorm {

L1Ball::L1Ball(double radius, Index dimension)
    : CoordinateSet({"l1 ball", Vector::Zero(dimension), Vector::Constant(dimension, kInfinity),
                     radius, true}) {
  if (!(radius > 0 && radius < kInfinity)) {
    throw std::invalid_argument(message("radius must be positive and finite, got ", radius));
  }
}

std::unique_ptr<Domain> L1Ball::for_dimension(Index dimension) const {
  return std::make_unique<L1Ball>(*shape().total, dimension);
}

bool L1Ball::contains(const VectorView& u) const {
  return u.lpNorm<1>() <= (1 + kComparatorSlack) * *shape().total;
}

bool L1Ball::accepts(const VectorView& v) const {
  return v.lpNorm<1>() <= (1 + sum_rounding(v.size())) * *shape().total;
}

Projection L1Ball::project_diagonal(const VectorView& v, Vector weights) const {
  Vector sizes;
  const double level = std::max(0.0, fill_to_total(v.cwiseAbs(), weights, *shape().total, sizes));
  return {
      (v.array() < 0).select(-sizes, sizes).array() + 0.0,  // the sum turns -0 into 0
      (sizes.array() > 0)
          .select(level * v.cwiseSign(), weights.cwiseProduct(v).cwiseMin(level).cwiseMax(-level))};
}

}  // namespace varinorm
