#include "varinorm/domains/ball.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/domains/support.h"

namespace varinorm {
namespace {

// Shrinks the coordinates to length 1, and returns mu. 1 / length is concave and nearly linear in
// mu, so Newton's method climbs to the root from below in a few steps (More and Sorensen).
double shrink_to_sphere(const Vector& eigenvalues, Vector& coordinates) {
  const Eigen::ArrayXd values = eigenvalues.cwiseMax(kEpsilon * kEpsilon * eigenvalues.maxCoeff());
  const Eigen::ArrayXd pulled = values * coordinates.array();
  double mu = std::max(0.0, (pulled.abs() - values).maxCoeff());  // now no coordinate exceeds 1
  for (int iteration = 0; iteration < 200; ++iteration) {
    coordinates = pulled / (values + mu);
    const double length = coordinates.norm();
    if (length <= 1 + 8 * kEpsilon) return mu;
    const double step =
        (length - 1) * length * length / (coordinates.array().square() / (values + mu)).sum();
    if (step <= kEpsilon * mu) return mu;
    mu += step;
  }
  fail_to_converge("ball", "Newton's method found no root");
}

}  // namespace

Ball::Ball(double radius, Vector center) : radius_(radius), center_(std::move(center)) {
  if (!(radius > 0 && std::isfinite(radius))) {
    throw std::invalid_argument(message("radius must be positive and finite, got ", radius));
  }
  if (!center_.allFinite()) throw std::invalid_argument("center must be finite");
}

std::unique_ptr<Domain> Ball::for_dimension(Index dimension) const {
  if (center_.size() > 0 && center_.size() != dimension) {
    throw std::invalid_argument(
        message("center has ", center_.size(), " entries, but the dimension is ", dimension));
  }
  return std::make_unique<Ball>(radius_, center_.size() > 0 ? center_ : Vector::Zero(dimension));
}

bool Ball::contains(const VectorView& u) const {
  return (u - center_).stableNorm() <=
         radius_ * (1 + kComparatorSlack) + 4 * kEpsilon * center_.stableNorm();
}

Projection Ball::project(const VectorView& v, const Metric& metric) {
  const Vector offset = (v - center_) / radius_;
  if (offset.squaredNorm() <= 1) return unmoved(v);
  double mu = 0;
  Vector surface = metric.map_spectrum(offset, [&](const Vector& values, Vector& coordinates) {
    mu = shrink_to_sphere(values, coordinates);
  });
  surface *= radius_ / surface.norm();
  return {center_ + surface, mu * surface};
}

}  // namespace varinorm
