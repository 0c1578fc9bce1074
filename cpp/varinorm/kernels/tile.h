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
template <int Height, int Packs, int Run = 1, class ColumnOfA>
EIGEN_ALWAYS_INLINE void multiply_tile(Index depth, ColumnOfA column_of_a, Index a_stride,
                                       const double* b, Index b_stride, double* c, Index c_stride) {
  Pack sums[Height][Packs];
  unroll<Height * Packs>([&](int i) { sums[i / Packs][i % Packs] = splat(0); });
  for (Index k = 0; k < depth; k += Run) {
    const double* a = column_of_a(k);
    unroll<Run>([&](int j) {
      Pack row[Packs];
      unroll<Packs>([&](int p) { row[p] = load(b + p * kLanes); });
      unroll<Height>([&](int r) {
        const Pack entry = splat(a[r * a_stride + j]);
        unroll<Packs>([&](int p) { sums[r][p] = fma(entry, row[p], sums[r][p]); });
      });
      b += b_stride;
    });
  }
  unroll<Height * Packs>([&](int i) {
    double* at = c + i / Packs * c_stride + i % Packs * kLanes;
    store(at, Eigen::internal::padd(load(at), sums[i / Packs][i % Packs]));
  });
}

}  // namespace varinorm::simd
