#include "varinorm/domains/proximal_descent.h"

#include <cmath>
#include <deque>

#include "varinorm/domains/support.h"

namespace varinorm {
namespace {

constexpr double kTolerance = 1e-13;

// The limited-memory BFGS estimate of an inverse Jacobian.
class InverseJacobian {
 public:
  explicit InverseJacobian(Index dimension)
      : most_(
            std::clamp<Index>(1'000'000 / dimension, 5, std::min<Index>(2 * dimension + 5, 100))) {}

  void clear() { pairs_.clear(); }

  void learn(Vector move, Vector change) {
    const double curvature = move.dot(change);
    if (!(curvature > 1e-8 * move.norm() * change.norm())) return;
    if (std::ssize(pairs_) == most_) pairs_.pop_front();
    pairs_.push_back({std::move(move), std::move(change), curvature});
  }

  void apply(Vector& x) {
    if (pairs_.empty()) return;
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      pair->weight = pair->move.dot(x) / pair->curvature;
      x -= pair->weight * pair->change;
    }
    x *= pairs_.back().curvature / pairs_.back().change.squaredNorm();
    for (const Pair& pair : pairs_) {
      x += (pair.weight - pair.change.dot(x) / pair.curvature) * pair.move;
    }
  }

 private:
  struct Pair {
    Vector move, change;
    double curvature, weight = 0;
  };

  Index most_;
  std::deque<Pair> pairs_;
};

struct Iterate {
  void evaluate(CompositeProblem& problem, double step) {
    gradient.resize(x.size());
    const double smooth = problem.smooth(x, gradient);
    const double rough = problem.proximal(move = x - step * gradient, step, image);
    move = image - x;
    envelope = smooth + rough + gradient.dot(move) + move.squaredNorm() / (2 * step);
    rounding = 16 * kEpsilon * (std::abs(smooth) + std::abs(rough) + gradient.norm() * x.norm());
  }

  Vector x, gradient, image, move;  // image = x + move is the proximal gradient step from x
  double envelope = 0, rounding = 0;
};

// Moves x by plain proximal gradient steps, which cost far less, for as long as each gains a digit.
double plain_steps(CompositeProblem& problem, Vector& x, double step) {
  Vector gradient(x.size());
  problem.smooth(x, gradient);
  for (double last = kInfinity;;) {
    problem.proximal(gradient = x - step * gradient, step, x);
    problem.smooth(x, gradient);
    const double residual = problem.residual(gradient);
    if (!(residual > kTolerance && residual < last / 10)) return residual;
    last = residual;
  }
}

}  // namespace

double proximal_descent(CompositeProblem& problem, Vector start, double step, double acceptable) {
  if (const double residual = plain_steps(problem, start, step); !(residual > kTolerance)) {
    return residual;
  }
  const Index patience = 300 + 5 * std::min<Index>(start.size(), 1000);
  InverseJacobian inverse(start.size());
  Iterate current, next;
  current.x = std::move(start);
  current.evaluate(problem, step);
  Vector gradient(current.x.size()), leap;
  double best = kInfinity;
  for (Index steps = 0, best_step = 0;; ++steps) {
    problem.smooth(current.image, gradient);
    const double residual = problem.residual(gradient);
    if (residual < best / 2) best = residual, best_step = steps;
    const bool stalled = steps - best_step > patience && residual <= acceptable;
    if (!(residual > kTolerance) || stalled || steps == 20 * patience) return residual;

    const double moved = current.move.squaredNorm();
    const double noise = 16 * kEpsilon * gradient.norm() * std::sqrt(moved);
    if (step * (current.move.dot(gradient - current.gradient) - noise) > 1.001 * moved) {
      step /= 2;
      inverse.clear();
      current.evaluate(problem, step);
      continue;
    }

    inverse.apply(leap = current.move);
    leap -= current.move;
    const double goal = current.envelope - 0.01 * moved / step + current.rounding;
    for (double share = 1;; share /= 3) {
      const bool plain = share * leap.norm() < 0.1 * std::sqrt(moved);  // which always descends
      next.x = current.image + (plain ? 0 : share) * leap;
      next.evaluate(problem, step);
      if (!plain && !(next.envelope <= goal)) continue;
      inverse.learn(next.x - current.x, current.move - next.move);
      std::swap(current, next);
      break;
    }
  }
}

}  // namespace varinorm
