#include "varinorm/kernels/eigh_update.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/secular.h"

namespace varinorm {
namespace {

// Returns the pairs that the update moves by more than rounding. Of two nearly equal values, a
// rotation leaves one with all of z. `values` and z z' are at most 1 in size.
std::vector<Index> deflate(Vector& values, Vector& z, Matrix& vectors) {
  constexpr double kTolerance = 2 * std::numeric_limits<double>::epsilon();
  const double length = z.norm();
  std::vector<Index> moved;
  for (Index i = 0; i < z.size(); ++i) {
    if (std::abs(z[i]) * length <= kTolerance) continue;
    if (!moved.empty()) {
      const Index p = moved.back();
      const double both = std::sqrt(z[p] * z[p] + z[i] * z[i]);
      const double c = z[i] / both, s = z[p] / both, gap = values[i] - values[p];
      if (std::abs(gap * c * s) <= kTolerance) {
        const Eigen::RowVectorXd kept = c * vectors.row(p) - s * vectors.row(i);
        vectors.row(i) = s * vectors.row(p) + c * vectors.row(i);
        vectors.row(p) = kept;
        values[p] += s * s * gap;
        values[i] -= s * s * gap;
        z[i] = both;
        moved.pop_back();
      }
    }
    moved.push_back(i);
  }
  return moved;
}

Matrix chosen_rows(const Matrix& source, const std::vector<Index>& rows) {
  Matrix chosen = large_matrix(std::ssize(rows), source.cols());
  for (Index i = 0; i < chosen.rows(); ++i) chosen.row(i) = source.row(rows[i]);
  return chosen;
}

void sort_ascending(Eigenpairs& pairs) {
  if (std::is_sorted(pairs.values.begin(), pairs.values.end())) return;
  std::vector<Index> order(pairs.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return pairs.values[i]; });
  pairs = {pairs.values(order), chosen_rows(pairs.vectors, order)};
}

}  // namespace

Eigenpairs eigh_update(Eigenpairs pairs, const VectorView& g) {
  sort_ascending(pairs);
  const Index d = g.size();
  Vector z(d);
  multiply_rows(z, pairs.vectors, g);
  const double size = pairs.values.cwiseAbs().maxCoeff() + z.squaredNorm();
  if (!std::isfinite(size)) throw std::invalid_argument("the updated eigenvalues overflow float64");
  if (size == 0) return pairs;

  // A power of two changes no digit.
  const double root_unit = std::ldexp(1.0, std::ilogb(size) / 2);
  Vector values = pairs.values / root_unit / root_unit;
  z /= root_unit;
  const std::vector<Index> moved = deflate(values, z, pairs.vectors);
  if (const Index n = std::ssize(moved); n > 0) {
    const Eigenpairs inner = solve_secular(values(moved), z(moved));
    values(moved) = inner.values;
    Matrix turned = large_matrix(n, d);
    turned.setZero();
    if (n == d) {
      add_product(turned, inner.vectors, pairs.vectors);
      pairs.vectors = std::move(turned);
    } else {
      add_product(turned, inner.vectors, chosen_rows(pairs.vectors, moved));
      for (Index i = 0; i < n; ++i) pairs.vectors.row(moved[i]) = turned.row(i);
    }
  }
  pairs.values = values * root_unit * root_unit;
  sort_ascending(pairs);
  return pairs;
}

}  // namespace varinorm
