#include "varinorm/kernels/cholesky.h"

#include <cmath>
#include <utility>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

constexpr Index kSmall = 16;
constexpr Index kPanel = 8 * simd::kTileColumns;  // columns that one thread solves for

Index first_half(Index size) { return round_up(size / 2, simd::kLine); }

void substitute_forwards(const MatrixView& upper, MatrixSpan x) {
  const Index n = upper.rows(), half = first_half(n), rest = n - half;
  if (n <= kSmall || x.cols() == 1) {
    for (Index i = 0; i < n; ++i) {
      x.row(i) *= 1 / upper(i, i);
      if (x.outerStride() == 1) {
        Eigen::Map<Vector>(x.data(), n).tail(n - i - 1) -= x(i, 0) * upper.row(i).tail(n - i - 1);
      } else {
        for (Index j = i + 1; j < n; ++j) x.row(j) -= upper(i, j) * x.row(i);
      }
    }
    return;
  }
  substitute_forwards(upper.topLeftCorner(half, half), x.topRows(half));
  add_product(x.bottomRows(rest), upper.topRightCorner(half, rest).transpose(), x.topRows(half),
              -1);
  substitute_forwards(upper.bottomRightCorner(rest, rest), x.bottomRows(rest));
}

void substitute_backwards(const MatrixView& upper, MatrixSpan x) {
  const Index n = upper.rows(), half = first_half(n), rest = n - half;
  if (n <= kSmall || x.cols() == 1) {
    for (Index i = n - 1; i >= 0; --i) {
      if (x.outerStride() == 1) {
        x(i, 0) -=
            upper.row(i).tail(n - i - 1).dot(Eigen::Map<Vector>(x.data(), n).tail(n - i - 1));
      } else {
        for (Index j = i + 1; j < n; ++j) x.row(i) -= upper(i, j) * x.row(j);
      }
      x.row(i) *= 1 / upper(i, i);
    }
    return;
  }
  substitute_backwards(upper.bottomRightCorner(rest, rest), x.bottomRows(rest));
  add_product(x.topRows(half), upper.topRightCorner(half, rest), x.bottomRows(rest), -1);
  substitute_backwards(upper.topLeftCorner(half, half), x.topRows(half));
}

template <class Solve>
void by_panels(const MatrixView& upper, MatrixSpan x, const Solve& solve) {
  const Index panels = round_up(ceil_div(x.cols(), kPanel), 2);
  if (x.cols() <= kPanel / 4 || upper.size() * x.cols() < 400'000) return solve(upper, x);
  const Index width = round_up(ceil_div(x.cols(), panels), simd::kLine);
  parallel_for(ceil_div(x.cols(), width), [&](Index i) {
    auto panel = x.middleCols(i * width, std::min(width, x.cols() - i * width));
    Matrix near = panel;
    solve(upper, near);
    panel = near;
  });
}

void factorise(MatrixSpan a, const VectorView& least_pivots) {
  const Index n = a.rows(), half = first_half(n), rest = n - half;
  if (n <= kSmall) {
    for (Index i = 0; i < n; ++i) {
      a(i, i) = std::max(a(i, i), least_pivots[i]);
      a.row(i).tail(n - i) /= std::sqrt(a(i, i));
      for (Index j = i + 1; j < n; ++j) a.row(j).tail(n - j) -= a(i, j) * a.row(i).tail(n - j);
    }
    return;
  }
  factorise(a.topLeftCorner(half, half), least_pivots.head(half));
  by_panels(a.topLeftCorner(half, half), a.topRightCorner(half, rest), substitute_forwards);
  add_gram(a.bottomRightCorner(rest, rest), a.topRightCorner(half, rest), -1);
  factorise(a.bottomRightCorner(rest, rest), least_pivots.tail(rest));
}

}  // namespace

Cholesky::Cholesky(Matrix matrix) : upper_(std::move(matrix)) {
  factorise(upper_, Vector(kLeastRemainder * upper_.diagonal()));
}

void Cholesky::whiten(MatrixSpan columns) const { by_panels(upper_, columns, substitute_forwards); }

void Cholesky::unwhiten(MatrixSpan columns) const {
  by_panels(upper_, columns, substitute_backwards);
}

Matrix Cholesky::inverse_panel(Index first, Index count) const {
  const Index height = size() - first;
  Matrix panel = Matrix::Identity(height, count);
  substitute_forwards(upper_.bottomRightCorner(height, height), panel);
  return panel;
}

}  // namespace varinorm
