#include "varinorm/domains/simplex.h"

#include <cmath>

#include "varinorm/domains/support.h"

namespace varinorm {

double sum_rounding(Index terms) { return kEpsilon * (2 + std::sqrt(static_cast<double>(terms))); }

// Newton's method from below (Michelot 1986). The first level is the highest at which one entry
// alone reaches the total, so every later step works on numbers no larger than the total, however
// far away v is.
double fill_to_total(const VectorView& v, const Vector& weights, double total, Vector& out) {
  const Index n = v.size();
  // Of those that rounding has tied, this takes the first; the others then start level with it.
  Index top;
  double level = (weights.array() * (v.array() - total)).maxCoeff(&top);
  const double high = v[top] - total, low = (v[top] - high) - total;  // their sum is exact
  out = weights[top] / weights.array();
  out = ((v - high * out) - low * out).cwiseMin(total);
  out[top] = total;

  std::vector<Index> positive((out.array() > 0).count() + 1);
  Index count = 0;
  for (Index i = 0; i < n; ++i) {
    positive[count] = i;
    count += out[i] > 0;
  }
  out = out.cwiseMax(0);
  for (Index before = n + 1; count < before;) {
    before = count;
    double excess = -total, slope = 0;
    for (Index k = 0; k < before; ++k) {
      excess += out[positive[k]];
      slope += 1 / weights[positive[k]];
    }
    const double rise = excess / slope;
    level += rise;
    count = 0;
    for (Index k = 0; k < before; ++k) {
      const Index i = positive[count] = positive[k];
      out[i] = std::max(0.0, out[i] - rise / weights[i]);
      count += out[i] > 0;
    }
  }
  out *= total / out.sum();
  return level;
}

Simplex::Simplex(double total, Index dimension)
    : CoordinateSet(
          {"simplex", Vector::Zero(dimension), Vector::Constant(dimension, kInfinity), total}) {
  if (!(total > 0 && total < kInfinity)) {
    throw std::invalid_argument(message("total must be positive and finite, got ", total));
  }
}

std::unique_ptr<Domain> Simplex::for_dimension(Index dimension) const {
  return std::make_unique<Simplex>(*shape().total, dimension);
}

bool Simplex::contains(const VectorView& u) const {
  const double total = *shape().total;
  return std::max(-u.minCoeff(), std::abs(u.sum() - total)) <= kComparatorSlack * total;
}

bool Simplex::accepts(const VectorView& v) const {
  const double total = *shape().total;
  return v.minCoeff() >= 0 && std::abs(v.sum() - total) <= sum_rounding(v.size()) * total;
}

Projection Simplex::project_diagonal(const VectorView& v, Vector weights) const {
  Vector point;
  const double level = fill_to_total(v, weights, *shape().total, point);
  weights = (point.array() > 0).select(level, weights.cwiseProduct(v).cwiseMin(level));
  return {std::move(point), std::move(weights)};
}

}  // namespace varinorm
