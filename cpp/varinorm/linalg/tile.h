// The register tile under every matrix product.
#pragma once

#include "varinorm/linalg/simd.h"

namespace varinorm::simd {

// 24 of AVX-512's 32 registers, or 12 of 16 elsewhere, hold sums.
constexpr int kTileRows = kLanes == 8 ? 8 : 4;
constexpr int kTilePacks = 3;
constexpr Index kTileColumns = kTilePacks * kLanes;

// c(r, :) += sum over k < depth of column_of_a(k)[r * a_stride] * b(k, :), on Height x Packs packs.
template <int Height, int Packs, class ColumnOfA>
EIGEN_ALWAYS_INLINE void multiply_tile(Index depth, ColumnOfA column_of_a, Index a_stride,
                                       const double* b, Index b_stride, double* c, Index c_stride) {
  Pack sums[Height][Packs];
  unroll<Height * Packs>([&](int i) { sums[i / Packs][i % Packs] = splat(0); });
  for (Index k = 0; k < depth; ++k, b += b_stride) {
    const double* a = column_of_a(k);
    Pack row[Packs];
    unroll<Packs>([&](int p) { row[p] = load(b + p * kLanes); });
    unroll<Height>([&](int r) {
      const Pack entry = splat(a[r * a_stride]);
      unroll<Packs>([&](int p) { sums[r][p] = fma(entry, row[p], sums[r][p]); });
    });
  }
  unroll<Height * Packs>([&](int i) {
    double* at = c + i / Packs * c_stride + i % Packs * kLanes;
    store(at, Eigen::internal::padd(load(at), sums[i / Packs][i % Packs]));
  });
}

}  // namespace varinorm::simd
