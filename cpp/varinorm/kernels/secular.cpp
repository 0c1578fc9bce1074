#include "varinorm/kernels/secular.h"

#include <cmath>
#include <limits>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

struct Sums {
  double value, slope;
};

// The sum of squares_i / gap_i over [begin, end), and its derivative, at x = origin + offset.
Sums partial_sums(const Vector& poles, const Vector& squares, Index begin, Index end, double origin,
                  double offset) {
  using namespace simd;
  using namespace Eigen::internal;
  Pack values = splat(0), slopes = splat(0);
  Index i = begin;
  for (; i + kLanes <= end; i += kLanes) {
    const Pack inverse = pdiv(splat(1), psub(psub(load(&poles[i]), splat(origin)), splat(offset)));
    const Pack term = pmul(load(&squares[i]), inverse);
    values = padd(values, term);
    slopes = simd::fma(term, inverse, slopes);
  }
  Sums sums{sum(values), sum(slopes)};
  for (; i < end; ++i) {
    const double inverse = 1 / (poles[i] - origin - offset), term = squares[i] * inverse;
    sums.value += term;
    sums.slope += term * inverse;
  }
  return sums;
}

// A root as an offset from its nearer pole, so that its distance to every pole keeps its digits.
struct Root {
  double origin, offset;
};

// Li's iteration: the function is modelled by a constant and two poles, within a bracket.
Root find_root(const Vector& poles, const Vector& squares, Index j) {
  const Index n = poles.size();
  const bool last = j == n - 1;
  if (n == 1) return {poles[0], squares[0]};
  const Index left = last ? j - 1 : j;  // the model's poles are left and left + 1
  double low = 0, high = last ? squares.sum() * (1 + 4 * kEpsilon) : poles[j + 1] - poles[j];
  Root root{poles[j], high / 2};
  bool from_right = false, fixed_weight = true;

  double previous = std::numeric_limits<double>::infinity();
  for (int iteration = 0; iteration < 400; ++iteration) {
    const Sums below = partial_sums(poles, squares, 0, left + 1, root.origin, root.offset);
    const Sums above = partial_sums(poles, squares, left + 1, n, root.origin, root.offset);
    const double value = 1 + below.value + above.value, slope = below.slope + above.slope;
    if (iteration == 0 && !last && value < 0) {
      from_right = true;
      root = {poles[j + 1], -root.offset};
      low = -high;
      high = 0;
    }
    const double noise =
        1 + std::abs(below.value) + std::abs(above.value) + std::abs(root.offset) * slope;
    if (std::abs(value) <= 2 * kEpsilon * noise) break;
    (value < 0 ? low : high) = root.offset;

    // Either the nearer pole keeps its true weight, or each side is matched by its own pole.
    // Whichever is converging slowly gives way to the other.
    if (value * previous > 0 && std::abs(value) > std::abs(previous) / 10)
      fixed_weight = !fixed_weight;
    previous = value;
    const double gap0 = poles[left] - root.origin - root.offset;
    const double gap1 = poles[left + 1] - root.origin - root.offset;
    double slope0 = below.slope;
    if (fixed_weight && !last) {
      slope0 = from_right ? slope - squares[j + 1] / (gap1 * gap1) : squares[j] / (gap0 * gap0);
    }
    const double c = value - gap0 * slope0 - gap1 * (slope - slope0);
    const double a = (gap0 + gap1) * value - gap0 * gap1 * slope, b = gap0 * gap1 * value;
    const double radical = std::sqrt(std::abs(a * a - 4 * b * c)) * (last ? 1 : -1);
    double next = root.offset + (a * radical > 0 ? (a + radical) / (2 * c) : 2 * b / (a - radical));
    if (next == root.offset) break;
    if (!(next > low && next < high)) next = low * high > 0 ? (low + high) / 2 : (low + high) / 8;
    if (!(next > low && next < high)) break;
    root.offset = next;
  }
  return root;
}

}  // namespace

Eigenpairs solve_secular(const Vector& poles, const Vector& z) {
  const Index n = poles.size(), parts = n < 96 ? 1 : 8;
  const Vector squares = z.cwiseAbs2();
  Eigenpairs pairs{Vector(n), large_matrix(n, n)};
  Matrix& gaps = pairs.vectors;  // (j, i) is pole_i - root_j, until it becomes the vectors

  // z_i^2 = -(pole_i - root_i) * product over j != i of (pole_i - root_j) / (pole_i - pole_j)
  Matrix products = Matrix::Ones(parts, n);
  parallel_for(parts, [&](Index part) {
    Eigen::ArrayXd spacing(n);
    for (Index j = part * n / parts; j < (part + 1) * n / parts; ++j) {
      const Root root = find_root(poles, squares, j);
      pairs.values[j] = root.origin + root.offset;
      gaps.row(j) = (poles.array() - root.origin) - root.offset;
      spacing = poles.array() - poles[j];
      spacing[j] = -1;
      products.row(part).array() *= gaps.row(j).array() / spacing.transpose();
    }
  });
  const Eigen::RowVectorXd exact_z =
      products.colwise().prod().array().abs().sqrt() * z.transpose().array().sign();
  parallel_for(parts, [&](Index part) {
    for (Index j = part * n / parts; j < (part + 1) * n / parts; ++j) {
      gaps.row(j) = exact_z.cwiseQuotient(gaps.row(j));
      gaps.row(j) *= 1 / gaps.row(j).norm();
    }
  });
  return pairs;
}

}  // namespace varinorm
