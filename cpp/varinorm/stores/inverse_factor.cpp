// The layout of the factor, and the kernels that only read it.
#include "varinorm/stores/inverse_factor.h"

#include <cmath>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

using namespace simd;
using Tile = Eigen::Map<const Eigen::Matrix<double, 8, 8, Eigen::RowMajor>>;

// While two panels fit in L1, adding one overlaps with reading the next.
constexpr Index kOverlapBelow = 352;

// This many rows of a block of columns stay in L1. AVX-512's taller tile reads them half as often,
// so L2 will do.
constexpr Index kDepth = kLanes == 8 ? 512 : 64;

constexpr Index kThreadedBlocksFrom = kLanes == 8 ? 256 : 160;

// One sweep over `tiles` tiles: the products of a panel with x, y += scales' * (a panel), or both.
// Adding alone goes backwards, to meet first what is still in cache.
template <bool Dot, bool Add>
EIGEN_ALWAYS_INLINE void sweep(Index tiles, const double* panel, const double* x, Pack (&dots)[8],
                               const double* previous, const Pack (&scales)[8], double* y) {
  for (Index step = 0; step < tiles; ++step) {
    const Index tile = Dot ? step : tiles - 1 - step;
    unroll<8 / kLanes>([&](int p) {
      const Index i = 8 * tile + p * kLanes, at = 64 * tile + p * kLanes;
      if constexpr (Dot) {
        const Pack entries = load(x + i);
        unroll<8>([&](int r) { dots[r] = fma(load(panel + at + 8 * r), entries, dots[r]); });
      }
      if constexpr (Add) {
        Pack sum = load(y + i);
        unroll<8>([&](int r) { sum = fma(load(previous + at + 8 * r), scales[r], sum); });
        store(y + i, sum);
      }
    });
  }
}

}  // namespace

void InverseFactor::grow(Index size) {
  const Index old_size = this->size();
  if (size == old_size) return;
  Vector tiles = large_zeros(offset(size, 0));
  if (old_size > 0) tiles.head(offset(old_size, 0)) = tiles_.head(offset(old_size, 0));
  diagonal_.conservativeResizeLike(Vector::Ones(size));
  tiles_ = std::move(tiles);
  for (Index i = old_size; i < size; ++i) *at(i, i) = 1;

  // The work above row r grows as r^2.
  const Index parts =
      size < kThreadedBlocksFrom ? 1 : std::clamp<Index>(size / 256 * 2, 2, kMostParts);
  part_ends_.resize(parts + 1);
  for (Index part = 0; part <= parts; ++part) {
    const double share = std::sqrt(static_cast<double>(part) / static_cast<double>(parts));
    part_ends_[part] = 8 * std::lround(share * static_cast<double>(size / 8));
  }
}

void InverseFactor::set_identity() {
  if (identity_) return;
  tiles_.setZero();
  for (Index i = 0; i < size(); ++i) *at(i, i) = 1;
  identity_ = true;
}

// M = R'R, so W = diag(R) R'^-1 and D = diag(R)^-2.
void InverseFactor::assign(const Cholesky& matrix) {
  constexpr Index kPanel = 4 * kTileColumns;
  const Index n = matrix.size(), panels = ceil_div(n, kPanel);
  parallel_for(panels, [&](Index i) {
    const Index left = interleaved(i, panels) * kPanel, width = std::min(kPanel, n - left);
    const Matrix panel = matrix.inverse_panel(left, width);
    for (Index row = left; row < n; ++row) {
      for (Index col = left; col < std::min(row, left + width); ++col)
        *at(row, col) = matrix.pivot(row) * panel(row - left, col - left);
    }
  });
  for (Index i = 0; i < n; ++i) diagonal_[i] = 1 / (matrix.pivot(i) * matrix.pivot(i));
  identity_ = false;
}

void InverseFactor::apply(Index part, const double* x, double* f, double* y) const {
  const Index begin = part_begin(part), end = part_end(part);
  std::fill(y, y + end, 0.0);
  if (identity_) {
    for (Index i = begin; i < end; ++i) y[i] = diagonal_[i] * (f[i] = x[i]);
    return;
  }
  Pack dots[8], scales[8];
  unroll<8>([&](int r) { scales[r] = splat(0); });
  for (Index row = begin, shared = 0; row < end;
       row += 8) {  // `shared` tiles are still to be added
    const double* panel = at(row, 0);
    unroll<8>([&](int r) { dots[r] = splat(0); });
    sweep<true, true>(shared, panel, x, dots, panel - 64 * shared, scales, y);
    sweep<true, false>(row / 8 + 1 - shared, panel + 64 * shared, x + 8 * shared, dots, panel,
                       scales, y);
    // Transposing sums all the lanes at once.
    unroll<8 / kLanes>([&](int p) {
      Eigen::internal::PacketBlock<Pack, kLanes> block;
      unroll<kLanes>([&](int r) { block.packet[r] = dots[p * kLanes + r]; });
      Eigen::internal::ptranspose(block);
      Pack total = block.packet[0];
      unroll<kLanes - 1>([&](int r) { total = Eigen::internal::padd(total, block.packet[r + 1]); });
      store(f + row + p * kLanes, total);
    });
    unroll<8>([&](int r) { scales[r] = splat(diagonal_[row + r] * f[row + r]); });
    shared = row / 8 + 1;
    if (row >= kOverlapBelow || row + 8 == end) {
      sweep<false, true>(std::exchange(shared, 0), panel, x, dots, panel, scales, y);
    }
  }
}

void InverseFactor::whiten(Index part, const MatrixView& x, MatrixSpan f) const {
  const Index begin = part_begin(part), end = part_end(part);
  f.middleRows(begin, end - begin).setZero();
  for (Index left = 0; left < end; left += kDepth) {
    for (Index row = std::max(begin, left); row < end; row += kTileRows) {
      const Index depth = std::min(kDepth, row + kTileRows - left);
      const double* start = at(row, left);
      const double* next = at(row + 8 < end ? row / 8 * 8 + 8 : row, left);
      const auto columns = [start, next](Index k) {
        unroll<kTileRows>([&](int r) { prefetch(next + 8 * (k + r)); });
        return start + (k >> 3) * 64 + (k & 7);
      };
      for (Index col = 0; col < x.cols(); col += kTileColumns) {
        with_constant<kTilePacks>((x.cols() - col) / kLanes, [&](auto packs) {
          multiply_tile<kTileRows, packs(), kTileRows>(
              depth, columns, 8, x.data() + left * x.outerStride() + col, x.outerStride(),
              &f(row, col), f.outerStride());
        });
      }
    }
  }
}

void InverseFactor::multiply_transposed(const MatrixView& f, MatrixSpan y) const {
  constexpr Index kRows = 64;
  y.setZero();
  for (Index top = 0; top < size(); top += kRows) {
    const Index bottom = std::min(top + kRows, size());
    for (Index left = 0; left < bottom; left += kTileRows) {
      const Index first = std::max(top, left / 8 * 8);
      const double* panels[kRows / 8];
      for (Index row = first; row < bottom; row += 8) panels[(row - first) / 8] = at(row, left);
      const auto row_of_w = [&](Index k) { return panels[k >> 3] + 8 * (k & 7); };
      for (Index col = 0; col < f.cols(); col += kTileColumns) {
        with_constant<kTilePacks>((f.cols() - col) / kLanes, [&](auto packs) {
          multiply_tile<kTileRows, packs()>(bottom - first, row_of_w, 1,
                                            f.data() + first * f.outerStride() + col,
                                            f.outerStride(), &y(left, col), y.outerStride());
        });
      }
    }
  }
}

void InverseFactor::multiply_transposed(const double* f, double* y) const {
  std::fill_n(y, size(), 0.0);
  Pack unused[8], scales[8];
  for (Index row = 0; row < size(); row += 8) {
    unroll<8>([&](int r) { scales[r] = splat(f[row + r]); });
    sweep<false, true>(row / 8 + 1, at(row, 0), f, unused, at(row, 0), scales, y);
  }
}

// W becomes S^-1 W S, and D becomes S D S.
void InverseFactor::stretch(Index coordinate, double ratio) {
  diagonal_[coordinate] *= ratio * ratio;
  if (identity_) return;
  for (Index col = 0; col < coordinate; ++col) *at(coordinate, col) /= ratio;
  for (Index row = coordinate + 1; row < size(); ++row) *at(row, coordinate) *= ratio;
}

Vector InverseFactor::inverse_diagonal() const {
  Vector sums = Vector::Zero(size());
  for (Index row = 0; row < size(); row += 8) {
    for (Index col = 0; col <= row; col += 8) {
      unroll<8>(
          [&](int r) { line(&sums[col]) += diagonal_[row + r] * line(at(row + r, col)).square(); });
    }
  }
  return sums;
}

void InverseFactor::copy_column(Index column,
                                Eigen::Ref<Vector, 0, Eigen::InnerStride<>> out) const {
  for (Index row = 0; row < size(); ++row) out[row] = row < column ? 0 : *at(row, column);
}

void InverseFactor::solve_in_place(VectorSpan x) const {
  for (Index row = 0; row < size(); row += 8) {
    Eigen::Array<double, 8, 8, Eigen::RowMajor> products;
    products.setZero();
    for (Index col = 0; col < row; col += 8) {
      products += Tile(at(row, col)).array().rowwise() * line(&x[col]).transpose();
    }
    x.segment<8>(row) -= products.rowwise().sum().matrix();
    const Tile corner(at(row, row));
    for (Index r = 1; r < 8; ++r) x[row + r] -= corner.row(r).head(r).dot(x.segment(row, r));
  }
}

void InverseFactor::solve_transposed_in_place(VectorSpan x) const {
  for (Index row = size() - 8; row >= 0; row -= 8) {
    const Tile corner(at(row, row));
    for (Index r = 7; r > 0; --r) x.segment(row, r) -= x[row + r] * corner.row(r).head(r);
    const Line solved = line(&x[row]);
    for (Index col = 0; col < row; col += 8) {
      Line rest = line(&x[col]);
      unroll<8>([&](int r) { rest -= solved[r] * line(at(row, col) + 8 * r); });
      line(&x[col]) = rest;
    }
  }
}

void InverseFactor::transfer(const Archive& archive, Index dimension) {
  // Below the diagonal, row after row.
  double* saved = archive.slot("lower", 1, dimension * (dimension - 1) / 2).data();
  for (Index row = 1; row < dimension; saved += row++) {
    for (Index col = 0; col < row; ++col) {
      double& live = *at(row, col);
      archive.loading() ? live = saved[col] : saved[col] = live;
    }
  }
  archive.field("diagonal", diagonal_.head(dimension));
  archive.field("identity", identity_);
}

}  // namespace varinorm
