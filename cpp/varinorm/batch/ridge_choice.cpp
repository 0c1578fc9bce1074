#include "varinorm/batch/ridge_choice.h"

#include <cmath>
#include <optional>

#include "varinorm/base/hashing.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tridiagonal.h"

namespace varinorm {
namespace {

// The ridges run from 2^-40 of the trace, a little above its rounding, to 4 times it.
constexpr int kLeastOctave = -40, kStepsInOctave = 4, kRidges = 42 * kStepsInOctave;
using Curve = Eigen::Array<double, kRidges, 1>;

// Beyond this size the reduction takes minutes, and Lanczos steps stand in for it.
constexpr Index kWidestExact = 4096, kLanczosSteps = 160;

// Of A = T + ridge: u'A^-1 u, |A^-1 u|^2 and the trace of A^-1, by differentiating A = L D L'.
struct Resolvent {
  Resolvent(const Vector& diagonal, const Vector& below, const Vector& u, const Curve& ridges) {
    Curve inverse = Curve::Zero(), pivot_slope = inverse, v = inverse, v_slope = inverse;
    for (Index i = 0; i < diagonal.size(); ++i) {
      const double link = i > 0 ? below[i - 1] : 0;
      const Curve factor = link * inverse, factor_slope = -factor * inverse * pivot_slope;
      inverse = (diagonal[i] + ridges - link * factor).max(ridges / 2).inverse();
      pivot_slope = 1 - link * factor_slope;
      v_slope = -factor_slope * v - factor * v_slope;
      v = u[i] - factor * v;
      form += v.square() * inverse;
      length += v * inverse * (v * inverse * pivot_slope - 2 * v_slope);
      trace += pivot_slope * inverse;
    }
  }

  Curve form = Curve::Zero(), length = Curve::Zero(), trace = Curve::Zero();
};

// The first two by Gauss quadrature, for u = start.
Resolvent by_lanczos(const Matrix& gram, double scale, const Vector& start, const Curve& ridges,
                     const InterruptCheck& check) {
  Matrix basis(kLanczosSteps, gram.rows());
  Vector diagonal(kLanczosSteps), below(kLanczosSteps), next = start;
  Index steps = 0;
  for (double length = next.norm(); steps < kLanczosSteps && length > 1e-14; ++steps) {
    basis.row(steps) = next / length;
    multiply_rows(next, gram, scale * basis.row(steps).transpose());
    diagonal[steps] = basis.row(steps).dot(next);
    const auto earlier = basis.topRows(steps + 1);
    for (int pass = 0; pass < 2; ++pass) next -= earlier.transpose() * (earlier * next);
    length = below[steps] = next.norm();
    if (check) check();
  }
  Vector u = Vector::Zero(kLanczosSteps);
  u[0] = start.norm();
  return {diagonal.head(steps), below, u, ridges};
}

// `reduced` is the reduction of the matrix, which the first target makes.
RidgeChoice choose_ridge(const LeastSquares& problem, Index target,
                         std::optional<Tridiagonal>& reduced, const InterruptCheck& check) {
  const double squares = problem.squares[target];
  const Index size = problem.gram.rows();
  const double trace = problem.gram.trace(), n = problem.free_rows;
  if (!(trace > 0)) return {1};
  const Curve ridges = Curve::NullaryExpr(
      [](Index j) { return std::exp2(kLeastOctave + static_cast<double>(j) / kStepsInOctave); });
  if (n < 2 || !(squares > 0)) return {trace * (n < 2 ? ridges[0] : 1 / n)};

  // Scaled so that the trace and y'y are 1.
  Vector u = problem.moments.col(target) / std::sqrt(squares) / std::sqrt(problem.dual ? 1 : trace);
  double least_left = 0.01;  // of n - dof, below which it is mostly error
  const Resolvent at = [&] {
    if (size <= kWidestExact) {
      if (!reduced) reduced = tridiagonalise(problem.gram, 1 / trace);
      reflect(reduced->reflectors, u);
      return Resolvent(reduced->diagonal, reduced->below, u, ridges);
    }
    // Hutchinson's estimate of the trace.
    const Vector probe =
        Vector::NullaryExpr(size, [](Index i) { return uniform_at(i, 0) < 0.5 ? -1.0 : 1.0; });
    Resolvent estimate = by_lanczos(problem.gram, 1 / trace, u, ridges, check);
    estimate.trace = by_lanczos(problem.gram, 1 / trace, probe, ridges, check).form;
    least_left = std::min(8 * std::sqrt(n), n / 2);
    return estimate;
  }();

  constexpr double kRounding = 1e-13;
  const Curve penalised = problem.dual ? Curve(ridges * at.form) : Curve(1 - at.form);
  const Curve residual =
      problem.dual ? Curve(ridges.square() * at.length) : Curve(penalised - ridges * at.length);
  const Curve dof = static_cast<double>(size) - ridges * at.trace;
  Curve criterion =
      n * ((residual.max(0.0) + kRounding) * (penalised.max(0.0) + kRounding) / (n - dof).square())
              .log();
  double log_determinant = 0;  // the integral of dof over log(ridge)
  for (Index j = kRidges - 2; j >= 0; --j) {
    log_determinant += (dof[j] + dof[j + 1]) / 2 * std::log(2) / kStepsInOctave;
    criterion[j] = n - dof[j] < least_left ? INFINITY : criterion[j] + log_determinant;
  }

  // The heaviest ridge that is not clearly worse. Very few rows can show nothing clearly.
  const double good_enough = criterion.minCoeff() + std::min(2.0, (n - 1) / 8);
  Index chosen = kRidges - 1;
  while (chosen > 0 && !(criterion[chosen] <= good_enough)) --chosen;
  return {trace * ridges[chosen], criterion.minCoeff()};
}

}  // namespace

std::vector<RidgeChoice> choose_ridges(const LeastSquares& problem, const InterruptCheck& check) {
  std::optional<Tridiagonal> reduced;
  std::vector<RidgeChoice> choices;
  for (Index k = 0; k < problem.squares.size(); ++k)
    choices.push_back(choose_ridge(problem, k, reduced, check));
  return choices;
}

}  // namespace varinorm
