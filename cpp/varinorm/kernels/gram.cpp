#include "varinorm/kernels/gram.h"

#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

using namespace simd;
using Strip = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, kTileColumns, Eigen::RowMajor>>;

// A tile's rows lie within one strip.
constexpr int kRows = std::min(kTileRows, kLanes);

// A task's rows of the result: their columns of the input stay in L2, while each strip passes by.
constexpr Index kWidestBand = 8 * kTileColumns, kLeastBands = 8;
constexpr double kThreadedFrom = 4e6;  // flops

// The input lies in strips of kTileColumns columns, which serve both sides of the product.
void add_band(MatrixSpan gram, Index top, Index band, const double* strips, Index depth,
              double scale) {
  const Index size = gram.rows(), bottom = std::min(top + band, size), stride = gram.outerStride();
  for (Index left = top; left < size; left += kTileColumns) {
    const Index right = std::min(left + kTileColumns, size);
    for (Index row = top; row < std::min(bottom, right); row += kRows) {
      const Index first = std::max(left, row / kLanes * kLanes), width = right - first;
      const Index height = std::min<Index>(kRows, size - row);
      const double* a = strips + row / kTileColumns * kTileColumns * depth + row % kTileColumns;
      const double* b = strips + left * depth + (first - left);
      const auto column = [a](Index k) { return a + k * kTileColumns; };
      for (Index r = 0; r < height; ++r) {
        for (Index j = first; j < right; j += kLine) prefetch(&gram(row + r, j));
      }
      with_constant<kTilePacks>(ceil_div(width, kLanes), [&](auto packs) {
        if (scale == 1 && height == kRows && width % kLanes == 0) {
          return multiply_tile<kRows, packs()>(depth, column, 1, b, kTileColumns, &gram(row, first),
                                               stride);
        }
        Eigen::Matrix<double, kRows, kTileColumns, Eigen::RowMajor> tile;
        tile.setZero();
        multiply_tile<kRows, packs()>(depth, column, 1, b, kTileColumns, tile.data(), kTileColumns);
        gram.block(row, first, height, width) += scale * tile.topLeftCorner(height, width);
      });
    }
  }
}

}  // namespace

void add_gram(MatrixSpan gram, const MatrixView& rows, double scale) {
  const Index size = gram.rows();
  if (size == 0) return;
  const Index band = std::min(kWidestBand, round_up(ceil_div(size, kLeastBands), kTileColumns));
  const Index bands = ceil_div(size, band);
  Vector strips(round_up(size, kTileColumns) * std::min(kGramDepth, rows.rows()));
  for (Index first = 0; first < rows.rows(); first += kGramDepth) {
    const Index depth = std::min(kGramDepth, rows.rows() - first);
    const bool threaded = static_cast<double>(depth * size * size) > kThreadedFrom;
    const auto for_each_band = [&](const auto& task) {
      if (threaded) return parallel_for(bands, task);
      for (Index i = 0; i < bands; ++i) task(i);
    };
    for_each_band([&](Index i) {
      const Index end = std::min((i + 1) * band, size);
      for (Index left = i * band; left < end; left += kTileColumns) {
        Strip strip(&strips[left * depth], depth, kTileColumns);
        if (left + kTileColumns <= size) {
          strip = rows.block<Eigen::Dynamic, kTileColumns>(first, left, depth, kTileColumns);
        } else {
          strip.setZero();
          strip.leftCols(size - left) = rows.block(first, left, depth, size - left);
        }
      }
    });
    for_each_band([&](Index i) {
      add_band(gram, interleaved(i, bands) * band, band, strips.data(), depth, scale);
    });
  }
}

void mirror_upper(MatrixSpan matrix) {
  constexpr Index kStep = 32;
  for (Index top = 0; top < matrix.rows(); top += kStep) {
    const Index height = std::min(kStep, matrix.rows() - top), rest = matrix.rows() - top - height;
    for (Index i = top; i < top + height; ++i) {
      for (Index j = top; j < i; ++j) matrix(i, j) = matrix(j, i);
    }
    transpose(matrix.block(top + height, top, rest, height),
              matrix.block(top, top + height, height, rest));
  }
}

}  // namespace varinorm
