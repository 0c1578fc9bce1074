// The layout of the factor, and the kernels that only read it.
#include "varinorm/stores/inverse_factor.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

using namespace simd;

// While two panels fit in L1, adding one overlaps with reading the next.
constexpr Index kOverlapBelowLines = 44;

// This many rows of a block of columns stay in L1. AVX-512's taller tile reads them half as often,
// so L2 will do.
constexpr Index kDepth = kLanes == 8 ? 512 : 64;

constexpr Index kThreadedBlocksFrom = kLanes == 8 ? 256 : 160;

// One sweep over `tiles` tiles: the products of a panel with x, y += scales' * (a panel), or both.
// Adding alone goes backwards, to meet first what is still in cache.
template <bool Dot, bool Add, class Scalar>
EIGEN_ALWAYS_INLINE void sweep(Index tiles, const Scalar* panel, const Scalar* x,
                               PackOf<Scalar> (&dots)[8], const Scalar* previous,
                               const PackOf<Scalar> (&scales)[8], Scalar* y) {
  constexpr Index kWide = kLineOf<Scalar>;
  for (Index step = 0; step < tiles; ++step) {
    const Index tile = Dot ? step : tiles - 1 - step;
    unroll<8 / kLanes>([&](int p) {
      const Index lane = p * kLanesOf<Scalar>, i = kWide * tile + lane,
                  at = 8 * kWide * tile + lane;
      if constexpr (Dot) {
        const auto entries = load(x + i);
        unroll<8>([&](int r) { dots[r] = fma(load(panel + at + kWide * r), entries, dots[r]); });
      }
      if constexpr (Add) {
        auto sum = load(y + i);
        unroll<8>([&](int r) { sum = fma(load(previous + at + kWide * r), scales[r], sum); });
        store(y + i, sum);
      }
    });
  }
}

// out[r] is the sum of the lanes of dots[r]. Transposing sums several at once.
template <class Scalar>
EIGEN_ALWAYS_INLINE void store_sums(const PackOf<Scalar> (&dots)[8], Scalar* out) {
  constexpr int kWidth = kLanesOf<Scalar>;
  if constexpr (kWidth > 8) {
    unroll<8>([&](int r) { out[r] = sum(dots[r]); });
  } else {
    unroll<8 / kWidth>([&](int p) {
      Eigen::internal::PacketBlock<PackOf<Scalar>, kWidth> block;
      unroll<kWidth>([&](int r) { block.packet[r] = dots[p * kWidth + r]; });
      Eigen::internal::ptranspose(block);
      auto total = block.packet[0];
      unroll<kWidth - 1>([&](int r) { total += block.packet[r + 1]; });
      store(out + p * kWidth, total);
    });
  }
}

}  // namespace

template <class Scalar>
void InverseFactor<Scalar>::grow(Index size) {
  const Index old_size = this->size();
  if (size == old_size) return;
  VectorOf<Scalar> tiles = large_zeros<Scalar>(offset(size, 0));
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
    part_ends_[part] = kWide * std::lround(share * static_cast<double>(size / kWide));
  }
}

template <class Scalar>
void InverseFactor<Scalar>::set_identity() {
  if (identity_) return;
  tiles_.setZero();
  for (Index i = 0; i < size(); ++i) *at(i, i) = 1;
  identity_ = true;
}

// M = R'R, so W = diag(R) R'^-1 and D = diag(R)^-2.
template <class Scalar>
void InverseFactor<Scalar>::assign(const Cholesky& matrix) {
  constexpr Index kPanel = 4 * kTileColumns;
  const Index n = matrix.size(), panels = ceil_div(n, kPanel);
  parallel_for(panels, [&](Index i) {
    const Index left = interleaved(i, panels) * kPanel, width = std::min(kPanel, n - left);
    const Matrix panel = matrix.inverse_panel(left, width);
    for (Index row = left; row < n; ++row) {
      for (Index col = left; col < std::min(row, left + width); ++col)
        *at(row, col) = static_cast<Scalar>(matrix.pivot(row) * panel(row - left, col - left));
    }
  });
  for (Index i = 0; i < n; ++i) diagonal_[i] = 1 / (matrix.pivot(i) * matrix.pivot(i));
  identity_ = false;
}

template <class Scalar>
void InverseFactor<Scalar>::assign(const InverseFactor<float>& narrow, Index dimension) {
  for (Index row = 0; row < dimension; ++row) {
    for (Index col = 0; col < row; ++col)
      *at(row, col) = static_cast<Scalar>(narrow.entry(row, col));
  }
  diagonal_.head(dimension) = narrow.diagonal().head(dimension);
  identity_ = narrow.is_identity();
}

template <class Scalar>
void InverseFactor<Scalar>::apply(Index part, const Scalar* x, Scalar* f, Scalar* y) const {
  const Index begin = part_begin(part), end = part_end(part);
  std::fill(y, y + end, Scalar{0});
  if (identity_) {
    for (Index i = begin; i < end; ++i) y[i] = static_cast<Scalar>(diagonal_[i] * (f[i] = x[i]));
    return;
  }
  PackOf<Scalar> dots[8], scales[8];
  unroll<8>([&](int r) { scales[r] = splat<Scalar>(0); });
  Index shared = 0;  // tiles of the last panel that are still to be added
  for (Index row = begin; row < end; row += 8) {
    const Scalar* panel = at(row, 0);
    const Index tiles = row / kWide + 1;
    unroll<8>([&](int r) { dots[r] = splat<Scalar>(0); });
    sweep<true, true>(shared, panel, x, dots, panel - kTile * shared, scales, y);
    sweep<true, false>(tiles - shared, panel + kTile * shared, x + kWide * shared, dots, panel,
                       scales, y);
    store_sums(dots, f + row);
    unroll<8>([&](int r) {
      scales[r] = splat<Scalar>(static_cast<Scalar>(diagonal_[row + r] * f[row + r]));
    });
    shared = tiles;
    if (tiles > kOverlapBelowLines || row + 8 == end)
      sweep<false, true>(std::exchange(shared, 0), panel, x, dots, panel, scales, y);
  }
}

template <class Scalar>
void InverseFactor<Scalar>::whiten(Index part, const View& x, Span f) const {
  constexpr int kWidth = kLanesOf<Scalar>;
  constexpr Index kRows = kDepth * kWide / 8;
  const Index begin = part_begin(part), end = part_end(part);
  f.middleRows(begin, end - begin).setZero();
  for (Index left = 0; left < end; left += kRows) {
    for (Index row = std::max(begin, left); row < end; row += kTileRows) {
      const Index depth = std::min(kRows, row + kTileRows - left);
      const Scalar* start = at(row, left);
      const Scalar* next = at(row + 8 < end ? row / 8 * 8 + 8 : row, left);
      const auto columns = [start, next](std::size_t k) {
        unroll<kTileRows * 8 / kWide>([&](int r) { prefetch(next + 8 * k + kWide * r); });
        return start + k / kWide * kTile + k % kWide;
      };
      for (Index col = 0; col < x.cols(); col += kTilePacks * kWidth) {
        with_constant<kTilePacks>((x.cols() - col) / kWidth, [&](auto packs) {
          multiply_tile<kTileRows, packs(), kTileRows>(
              depth, columns, kWide, x.data() + left * x.outerStride() + col, x.outerStride(),
              &f(row, col), f.outerStride());
        });
      }
    }
  }
}

template <class Scalar>
void InverseFactor<Scalar>::multiply_transposed(const View& f, Span y) const {
  constexpr int kWidth = kLanesOf<Scalar>;
  constexpr Index kRows = 64;
  y.setZero();
  for (Index top = 0; top < size(); top += kRows) {
    const Index bottom = std::min(top + kRows, size());
    for (Index left = 0; left < bottom; left += kTileRows) {
      const Index first = std::max(top, left / 8 * 8);
      const Scalar* panels[kRows / 8];
      for (Index row = first; row < bottom; row += 8) panels[(row - first) / 8] = at(row, left);
      const auto row_of_w = [&](Index k) { return panels[k >> 3] + kWide * (k & 7); };
      for (Index col = 0; col < f.cols(); col += kTilePacks * kWidth) {
        with_constant<kTilePacks>((f.cols() - col) / kWidth, [&](auto packs) {
          multiply_tile<kTileRows, packs()>(bottom - first, row_of_w, 1,
                                            f.data() + first * f.outerStride() + col,
                                            f.outerStride(), &y(left, col), y.outerStride());
        });
      }
    }
  }
}

template <class Scalar>
void InverseFactor<Scalar>::multiply_transposed(const Scalar* f, Scalar* y) const {
  std::fill_n(y, size(), Scalar{0});
  PackOf<Scalar> unused[8], scales[8];
  for (Index row = 0; row < size(); row += 8) {
    unroll<8>([&](int r) { scales[r] = splat<Scalar>(f[row + r]); });
    sweep<false, true>(row / kWide + 1, at(row, 0), f, unused, at(row, 0), scales, y);
  }
}

// W becomes S^-1 W S, and D becomes S D S.
template <class Scalar>
void InverseFactor<Scalar>::stretch(Index coordinate, double ratio) {
  diagonal_[coordinate] *= ratio * ratio;
  if (identity_) return;
  for (Index col = 0; col < coordinate; ++col) *at(coordinate, col) /= static_cast<Scalar>(ratio);
  for (Index row = coordinate + 1; row < size(); ++row)
    *at(row, coordinate) *= static_cast<Scalar>(ratio);
}

template <class Scalar>
Vector InverseFactor<Scalar>::inverse_diagonal() const {
  Vector sums = Vector::Zero(size());
  for (Index row = 0; row < size(); row += 8) {
    for (Index col = 0; col <= row; col += 8) {
      unroll<8>(
          [&](int r) { line(&sums[col]) += diagonal_[row + r] * eight(row + r, col).square(); });
    }
  }
  return sums;
}

template <class Scalar>
void InverseFactor<Scalar>::copy_column(
    Index column, Eigen::Ref<VectorOf<Scalar>, 0, Eigen::InnerStride<>> out) const {
  for (Index row = 0; row < size(); ++row) out[row] = row < column ? 0 : *at(row, column);
}

template <class Scalar>
void InverseFactor<Scalar>::solve_in_place(VectorSpan x) const {
  for (Index row = 0; row < size(); row += 8) {
    Eigen::Array<double, 8, 8, Eigen::RowMajor> products;
    products.setZero();
    for (Index col = 0; col < row; col += 8)
      unroll<8>([&](int r) { products.row(r) += eight(row + r, col) * line(&x[col]); });
    x.segment<8>(row) -= products.rowwise().sum().matrix();
    for (Index r = 1; r < 8; ++r)
      x[row + r] -= eight(row + r, row).head(r).matrix().dot(x.segment(row, r));
  }
}

template <class Scalar>
void InverseFactor<Scalar>::solve_transposed_in_place(VectorSpan x) const {
  for (Index row = size() - 8; row >= 0; row -= 8) {
    for (Index r = 7; r > 0; --r)
      x.segment(row, r) -= x[row + r] * eight(row + r, row).head(r).matrix();
    const Line solved = line(&x[row]);
    for (Index col = 0; col < row; col += 8) {
      Line rest = line(&x[col]);
      unroll<8>([&](int r) { rest -= solved[r] * eight(row + r, col); });
      line(&x[col]) = rest;
    }
  }
}

template <class Scalar>
void InverseFactor<Scalar>::transfer(const Archive& archive, Index dimension) {
  // Below the diagonal, row after row. Two floats share the bytes of a double.
  MatrixSpan field = archive.slot("lower", 1, ceil_div(dimension * (dimension - 1) / 2, kWide / 8));
  if (!archive.loading()) field.rightCols(std::min<Index>(field.cols(), 1)).setZero();
  auto* saved = reinterpret_cast<std::byte*>(field.data());
  for (Index row = 1; row < dimension; ++row) {
    for (Index col = 0; col < row; col += kWide) {
      const std::size_t bytes = std::min(kWide, row - col) * sizeof(Scalar);
      archive.loading() ? std::memcpy(at(row, col), saved, bytes)
                        : std::memcpy(saved, at(row, col), bytes);
      saved += bytes;
    }
  }
  archive.field("diagonal", diagonal_.head(dimension));
  archive.field("identity", identity_);
}

template class InverseFactor<double>;
template class InverseFactor<float>;

}  // namespace varinorm
