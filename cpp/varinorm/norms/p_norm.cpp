#include "varinorm/norms/p_norm.h"

#include <cmath>
#include <limits>
#include <stdexcept>

namespace varinorm {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// The gradient of |x|_p^2 / 2. Those of dual exponents are each other's inverses.
Vector duality_map(const VectorView& x, double p) {
  const double largest = x.lpNorm<Eigen::Infinity>();
  if (largest == 0) return x;
  Vector image = ((p - 1) * (x.array().abs() / largest).log()).exp() * x.array().sign();
  image *= largest * std::pow(image.dot(x / largest), 2 / p - 1);
  return image;
}

// A point z of the dual problem, min |z|_q^2 / 2 + z' A^-1 z / 2 - z' A^-1 b.
struct DualPoint {
  DualPoint(Vector at, const Vector& solved_b, const TriangularStore& store, double q)
      : z(std::move(at)), x(duality_map(z, q)), solved_z(z.size()) {
    store.solve(z, solved_z);
    gradient = x + solved_z - solved_b;
    value = z.dot(gradient - solved_b) / 2;
  }

  Vector z, x, solved_z, gradient;
  double value;
};

// Conjugate gradients on the Hessian A^-1 + (q - 1) diag |z / |z|_q|^(q - 2) - (q - 2) x x' / z'x.
Vector newton_step(const DualPoint& at, const TriangularStore& store, double q, double reduction) {
  const Index n = at.z.size();
  const Vector diagonal = (at.z.array() == 0).select(0, (q - 1) * at.x.cwiseQuotient(at.z));
  const Vector scaling = 1 / (diagonal.array() + at.z.dot(at.solved_z) / at.z.squaredNorm());
  const double bend = (q - 2) / at.z.dot(at.x), enough = reduction * at.gradient.norm();
  Vector step = Vector::Zero(n), residual = -at.gradient, direction = step, image(n);
  double last_power = 1;
  for (Index steps = 0; steps < 2 * n + 20 && residual.norm() > enough; ++steps) {
    const double power = residual.cwiseAbs2().dot(scaling);
    direction = residual.cwiseProduct(scaling) + power / last_power * direction;
    store.solve(direction, image);
    image += diagonal.cwiseProduct(direction) - bend * at.x.dot(direction) * at.x;
    const double length = power / direction.dot(image);
    step += length * direction;
    residual -= length * image;
    last_power = power;
  }
  return step;
}

}  // namespace

PNorm::PNorm(Index dimension, double p, bool full)
    : RowwiseNorm(dimension),
      p_(p),
      q_(p / (p - 1)),
      store_(full ? std::make_unique<TriangularStore>(dimension, 1) : nullptr) {}

void PNorm::multiply(const VectorView& x, VectorSpan out) const {
  out.setZero();
  if (store_) store_->multiply(x, out);
  out += duality_map(x, p_);
}

void PNorm::solve(const VectorView& b, VectorSpan out) const {
  const double largest = b.lpNorm<Eigen::Infinity>();
  out = store_ && largest > 0 ? largest * solve_full(b / largest) : duality_map(b, q_);
}

// Solves z + A x = b with z = grad |x|_p^2 / 2. Newton's method runs on z, since the Hessian of the
// q-norm is bounded and that of the p-norm is not.
Vector PNorm::solve_full(const Vector& b) const {
  Vector solved_b(b.size());
  store_->solve(b, solved_b);
  // The best x along A^-1 b is the start.
  const Vector image = duality_map(solved_b, p_);
  DualPoint current(b.dot(solved_b) / (b + image).dot(solved_b) * image, solved_b, *store_, q_);
  for (int steps = 0; steps < 500; ++steps) {
    const double rounding = 16 * kEpsilon * (q_ * current.x.norm() + current.z.norm());
    const double error = current.gradient.norm();
    if (error <= rounding) return current.x;
    const double reduction = std::max(std::min(0.1, error / solved_b.norm()), rounding / error / 4);
    const Vector step = newton_step(current, *store_, q_, reduction);
    const double slope = step.dot(current.gradient), slack = rounding * current.z.norm();
    for (double length = 1; length > kEpsilon; length /= 2) {
      DualPoint next(current.z + length * step, solved_b, *store_, q_);
      if (!(next.value <= current.value + 0.1 * length * slope + slack)) continue;
      current = std::move(next);
      break;
    }
  }
  throw std::runtime_error(message("the dual norm did not converge for p=", p_, "; raise p"));
}

void PNorm::learn(const Vector& gradient) {
  if (store_) store_->append(gradient.transpose());
}

// I + G / 4 = (I + G) / 4 + 3 I / 4
void PNorm::quarter_matrix() {
  if (!store_) return;
  store_->scale(0.25);
  store_->add_to_diagonal(Vector::Constant(dimension(), 0.75));
}

void PNorm::reset_matrix() {
  if (store_) store_->reset(1);
}

void PNorm::transfer_matrix(const Archive& archive) {
  if (store_) store_->transfer(archive);
}

}  // namespace varinorm
