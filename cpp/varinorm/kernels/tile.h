// The register tile under every matrix product.
#pragma once

#include "varinorm/kernels/simd.h"

namespace varinorm::simd {

// 24 of AVX-512's 32 registers, or 12 of 16 elsewhere, hold sums.
constexpr int kTileRows = kLanes == 8 ? 8 : 4;
constexpr int kTilePacks = 3;
constexpr Index kTileColumns = kTilePacks * kLanes;

// c(r, :) += sum over k < depth of column_of_a(k)[r * a_stride] * b(k, :), on Height x Packs packs.
// Where `Run` columns of a are always adjacent, column_of_a is asked only for the first of them.
template <int Height, int Packs, int Run = 1, class ColumnOfA, class Scalar>
EIGEN_ALWAYS_INLINE void multiply_tile(Index depth, ColumnOfA column_of_a, Index a_stride,
                                       const Scalar* b, Index b_stride, Scalar* c, Index c_stride) {
  using Values = PackOf<Scalar>;
  constexpr int kWidth = kLanesOf<Scalar>;
  Values sums[Height][Packs];
  unroll<Height * Packs>([&](int i) { sums[i / Packs][i % Packs] = splat<Scalar>(0); });
  for (Index k = 0; k < depth; k += Run) {
    const Scalar* a = column_of_a(k);
    unroll<Run>([&](int j) {
      Values row[Packs];
      unroll<Packs>([&](int p) { row[p] = load(b + p * kWidth); });
      unroll<Height>([&](int r) {
        const Values entry = splat<Scalar>(a[r * a_stride + j]);
        unroll<Packs>([&](int p) { sums[r][p] = fma(entry, row[p], sums[r][p]); });
      });
      b += b_stride;
    });
  }
  unroll<Height * Packs>([&](int i) {
    Scalar* at = c + i / Packs * c_stride + i % Packs * kWidth;
    store(at, load(at) + sums[i / Packs][i % Packs]);
  });
}

// c += a * b with no packing, for a `b` of few columns. The height of c is a multiple of kTileRows,
// and its width, which is also the stride of b and c, is whole packs.
template <class Scalar>
void add_thin_product(Scalar* c, Index height, Index width, const Scalar* a, Index a_row_stride,
                      Index a_column_stride, const Scalar* b, Index depth) {
  constexpr int kWidth = kLanesOf<Scalar>;
  for (Index col = 0; col < width; col += kTilePacks * kWidth) {
    with_constant<kTilePacks>((width - col) / kWidth, [&](auto packs) {
      for (Index row = 0; row < height; row += kTileRows) {
        const Scalar* start = a + row * a_row_stride;
        multiply_tile<kTileRows, packs()>(
            depth, [=](Index k) { return start + k * a_column_stride; }, a_row_stride, b + col,
            width, c + row * width + col, width);
      }
    });
  }
}

}  // namespace varinorm::simd
