#include "varinorm/kernels/tridiagonal.h"

#include <cmath>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {
namespace {

using namespace simd;
using Eigen::internal::pnmadd;

constexpr Index kMostParts = 8;

// On rows [begin, end) of the triangle: A -= u w' + w u', and then y = A v, in one pass. The 8 x 8
// blocks on the diagonal are kept whole.
void update_and_multiply(Matrix& a, Index begin, Index end, const double* u, const double* w,
                         const double* v, double* y) {
  constexpr int kRows = kLanes == 8 ? 4 : 2;
  std::fill_n(y, end, 0.0);
  for (Index row = begin; row < end; row += kRows) {
    double* rows[kRows];
    Pack us[kRows], ws[kRows], vs[kRows], dots[kRows];
    unroll<kRows>([&](int r) {
      rows[r] = &a(row + r, 0);
      us[r] = splat(u[row + r]);
      ws[r] = splat(w[row + r]);
      vs[r] = splat(v[row + r]);
      dots[r] = splat(0);
    });
    const auto visit = [&](Index col, auto mirrored) {
      const Pack u_part = load(u + col), w_part = load(w + col), v_part = load(v + col);
      Pack total = load(y + col);
      unroll<kRows>([&](int r) {
        const Pack entries = pnmadd(us[r], w_part, pnmadd(ws[r], u_part, load(rows[r] + col)));
        store(rows[r] + col, entries);
        dots[r] = fma(entries, v_part, dots[r]);
        total = fma(entries, vs[r], total);
      });
      if (mirrored) store(y + col, total);
    };
    const Index corner = row / 8 * 8;
    for (Index col = 0; col < corner; col += kLanes) visit(col, std::true_type{});
    for (Index col = corner; col < corner + 8; col += kLanes) visit(col, std::false_type{});
    unroll<kRows>([&](int r) { y[row + r] += sum(dots[r]); });
  }
}

// Turns x into the v that reflects it onto its last axis, and returns where it lands.
double make_reflector(VectorSpan x) {
  const Index last = x.size() - 1;
  const double rest = x.head(last).squaredNorm(), end = x[last];
  if (rest < 1e-280) {
    x.setZero();
    return end;
  }
  const double image = -std::copysign(std::sqrt(rest + end * end), end);
  x[last] -= image;
  x *= 1 / std::sqrt(-image * x[last]);
  return image;
}

}  // namespace

Tridiagonal tridiagonalise(const MatrixView& symmetric, double scale) {
  const Index n = symmetric.rows(), size = round_up(n, kLine);
  Matrix a = large_matrix(size, size + 3 * kLine);  // the spare columns spread rows over cache sets
  for (Index i = 0; i < size; ++i) {
    a.row(i).head(round_up(i + 1, kLine)).setZero();
    if (i >= n) continue;
    a.row(i).head(i + 1) = scale * symmetric.row(i).head(i + 1);
    for (Index j = i / 8 * 8; j < i; ++j) a(j, i) = a(i, j);
  }
  Tridiagonal reduced{Vector(n), Vector(n - 1), large_matrix(n, size)};
  Matrix partial(kMostParts, size + kLine);
  Vector u = Vector::Zero(size), w = u, v = u;  // the update by u and w is one pass behind

  for (Index i = n - 1; i >= 0; --i) {
    v.setZero();
    v.head(i) = a.row(i).head(i).transpose() - u[i] * w.head(i) - w[i] * u.head(i);
    reduced.diagonal[i] = a(i, i) - 2 * u[i] * w[i];
    if (i > 0) reduced.below[i - 1] = make_reflector(v.head(i));
    reduced.reflectors.row(i) = v;

    const Index blocks = ceil_div(i, kLine), parts = std::clamp<Index>(i / 192 * 2, 1, kMostParts);
    const auto part_end = [&](Index part) {  // the work above row r grows as r^2
      return kLine * std::lround(blocks * std::sqrt((part + 1.0) / static_cast<double>(parts)));
    };
    parallel_for(parts, [&](Index part) {
      update_and_multiply(a, part_end(part - 1), part_end(part), u.data(), w.data(), v.data(),
                          &partial(part, 0));
    });
    w.setZero();
    for (Index part = 0; part < parts; ++part) {
      const Index end = std::min(i, part_end(part));
      w.head(end) += partial.row(part).head(end);
    }
    w -= 0.5 * w.dot(v) * v;
    u.swap(v);
  }
  return reduced;
}

void reflect(const Matrix& reflectors, VectorSpan x) {
  for (Index i = x.size() - 1; i > 0; --i) {
    const auto v = reflectors.row(i).head(i).transpose();
    x.head(i) -= v.dot(x.head(i)) * v;
  }
}

// A run of reflectors V multiplies out to I - V' S^-1 V, with S = I + the upper triangle of V V'.
void reflect_back(const Matrix& reflectors, Matrix& vectors) {
  const Index n = vectors.rows(), run = n < 400 ? 24 : 72;
  for (Index first = 2; first < n; first += run) {
    const Index count = std::min(run, n - first), width = first + count;
    const auto v = reflectors.block(first, 0, count, width);
    Matrix products = Matrix::Zero(count, count), inverse = Matrix::Identity(count, count);
    add_product(products, v, v.transpose());
    for (Index i = count - 2; i >= 0; --i) {
      const Index later = count - i - 1;
      inverse.row(i).noalias() -= products.row(i).tail(later) * inverse.bottomRows(later);
    }
    Matrix solved = Matrix::Zero(count, width), loads = Matrix::Zero(n, count);
    add_product(solved, inverse, v, -1);
    add_product(loads, vectors.leftCols(width), v.transpose());
    add_product(vectors.leftCols(width), loads, solved);
  }
}

}  // namespace varinorm
