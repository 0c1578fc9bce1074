#include "varinorm/kernels/product.h"

#include <cstring>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

using namespace simd;
using StridedMap = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;

constexpr Index kDepth = 192;   // a packed strip of b stays in L1
constexpr Index kHeight = 256;  // the piece of a that meets it stays in L2
constexpr Index kMostTasks = 16;
constexpr Index kLongRun = 512;  // doubles in a row that keep the hardware prefetcher busy

// Below this much work a second thread costs more than it saves.
Index task_count(double work, double least_per_task) {
  return static_cast<Index>(std::clamp(work / least_per_task, 1.0, double{kMostTasks}));
}

// Runs body(first, size) over [0, length), in at most `tasks` parts that are multiples of `step`.
template <class Body>
void split(Index length, Index tasks, Index step, const Body& body) {
  if (tasks == 1) return body(0, length);
  const Index size = round_up(ceil_div(length, tasks), step);
  parallel_for(ceil_div(length, size),
               [&](Index i) { body(i * size, std::min(size, length - i * size)); });
}

void pack_strip(double* strip, const Operand& b, Index top, Index depth, Index left, Index width,
                double scale) {
  Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, kTileColumns, Eigen::RowMajor>> packed(
      strip, depth, kTileColumns);
  if (width % kLanes) packed.setZero();
  if (b.col_stride == 1) {
    const StridedMap source(b.at(top, left), depth, width, Eigen::OuterStride<>(b.row_stride));
    if (width == kTileColumns) {
      packed = source.leftCols<kTileColumns>();
    } else {
      packed.leftCols(width) = source;
    }
  } else {
    transpose(packed.leftCols(width),
              StridedMap(b.at(top, left), width, depth, Eigen::OuterStride<>(b.col_stride)));
  }
  if (scale != 1) packed.leftCols(round_up(width, kLanes)) *= scale;
}

// c += a(top.., front..) * strip
void multiply_strip(MatrixSpan c, const Operand& a, Index top, Index front, Index depth,
                    const double* strip) {
  const Index width = c.cols(), a_step = a.col_stride;
  with_constant<kTilePacks>(ceil_div(width, kLanes), [&](auto packs) {
    for (Index row = 0; row < c.rows();) {
      const double* start = a.at(top + row, front);
      const auto column = [start, a_step](Index k) { return start + k * a_step; };
      const auto tile = [&](auto height) {
        if (width % kLanes == 0) {
          multiply_tile<height(), packs()>(depth, column, a.row_stride, strip, kTileColumns,
                                           &c(row, 0), c.outerStride());
        } else {
          Eigen::Matrix<double, height(), kTileColumns, Eigen::RowMajor> edge;
          edge.setZero();
          multiply_tile<height(), packs()>(depth, column, a.row_stride, strip, kTileColumns,
                                           edge.data(), kTileColumns);
          c.middleRows(row, height()) += edge.leftCols(width);
        }
        row += height();
      };
      const Index left = c.rows() - row;
      if (left >= kTileRows) {
        tile(std::integral_constant<int, kTileRows>{});
      } else {
        with_constant<3>(left, tile);
      }
    }
  });
}

// The part of the product in the given rows and columns of c.
void multiply_part(MatrixSpan c, const Operand& a, const Operand& b, double scale, Index top,
                   Index height, Index left, Index width) {
  alignas(64) double strip[kDepth * kTileColumns];
  for (Index row = top; row < top + height; row += kHeight) {
    const Index rows = std::min(kHeight, top + height - row);
    for (Index k = 0; k < a.cols; k += kDepth) {
      const Index depth = std::min(kDepth, a.cols - k);
      for (Index col = left; col < left + width; col += kTileColumns) {
        const Index cols = std::min(kTileColumns, left + width - col);
        pack_strip(strip, b, k, depth, col, cols, scale);
        multiply_strip(c.block(row, col, rows, cols), a, row, k, depth, strip);
      }
    }
  }
}

}  // namespace

void add_product(MatrixSpan c, const Operand& a, const Operand& b, double scale) {
  if (c.size() == 0 || a.cols == 0) return;
  const Index tasks = task_count(static_cast<double>(c.size()) * a.cols, 2e5);
  if (tasks > 1 && a.cols > 8 * std::max(c.rows(), c.cols())) {
    // A small result of a long sum: each task takes a stretch of the sum.
    const Index stretch = round_up(ceil_div(a.cols, tasks), kDepth);
    const Index parts = ceil_div(a.cols, stretch);
    Matrix partial = Matrix::Zero(parts * c.rows(), c.cols());
    parallel_for(parts, [&](Index i) {
      Operand a_part = a, b_part = b;
      a_part.data = a.at(0, i * stretch);
      b_part.data = b.at(i * stretch, 0);
      a_part.cols = b_part.rows = std::min(stretch, a.cols - i * stretch);
      multiply_part(partial.middleRows(i * c.rows(), c.rows()), a_part, b_part, scale, 0, c.rows(),
                    0, c.cols());
    });
    for (Index i = 0; i < parts; ++i) c += partial.middleRows(i * c.rows(), c.rows());
  } else if (c.cols() >= c.rows() && c.cols() > 2 * kTileColumns) {
    split(c.cols(), tasks, kTileColumns, [&](Index left, Index width) {
      multiply_part(c, a, b, scale, 0, c.rows(), left, width);
    });
  } else {
    // Each part packs all of b, so parts stay tall.
    split(
        c.rows(), std::clamp<Index>(c.rows() / 64, std::min<Index>(tasks, 2), tasks), kTileRows,
        [&](Index top, Index height) { multiply_part(c, a, b, scale, top, height, 0, c.cols()); });
  }
}

void multiply_rows(VectorSpan out, const MatrixView& a, const VectorView& x) {
  // A few long rows are split as add_rows splits them, so that each core keeps its columns cached.
  if (a.cols() >= kLongRun * kMostTasks && a.cols() > 16 * a.rows()) {
    Matrix partial = Matrix::Zero(kMostTasks, round_up(a.rows(), kLine));
    const Index stretch = round_up(ceil_div(a.cols(), kMostTasks), kLine);
    split(a.cols(), kMostTasks, kLine, [&](Index left, Index width) {
      partial.row(left / stretch).head(a.rows()).transpose().noalias() =
          a.middleCols(left, width) * x.segment(left, width);
    });
    out = partial.leftCols(a.rows()).colwise().sum();
    return;
  }
  split(a.rows(), task_count(static_cast<double>(a.size()), 3e4), 8, [&](Index top, Index height) {
    out.segment(top, height).noalias() = a.middleRows(top, height) * x;
  });
}

void add_rows(VectorSpan out, const MatrixView& a, const VectorView& weights) {
  const Index tasks = task_count(static_cast<double>(a.size()), 3e4);
  split(a.cols(), std::clamp<Index>(a.cols() / kLongRun, std::min<Index>(tasks, 2), tasks), kLine,
        [&](Index left, Index width) {
          auto sum = out.segment(left, width);
          const auto term = [&](Index t) {
            return weights[t] * a.row(t).segment(left, width).transpose();
          };
          // Long rows stream best four at a time, and the last are the likeliest to be cached.
          Index t = a.rows();
          for (; t >= 4 && width >= kLongRun; t -= 4)
            sum += (term(t - 1) + term(t - 2)) + (term(t - 3) + term(t - 4));
          sum.noalias() += a.block(0, left, t, width).transpose() * weights.head(t);
        });
}

namespace {

template <class Scalar>
void transpose_into(Eigen::Ref<MatrixOf<Scalar>> to, const MatrixView& from) {
  const Index rows = from.rows() / kLanes * kLanes, cols = from.cols() / kLanes * kLanes;
  const Index from_stride = from.outerStride(), to_stride = to.outerStride();
  typedef Scalar Narrowed __attribute__((vector_size(kLanes * sizeof(Scalar))));
  for (Index j = 0; j < cols; j += kLanes) {
    for (Index i = 0; i < rows; i += kLanes) {
      const double* source = from.data() + i * from_stride + j;
      Scalar* target = to.data() + j * to_stride + i;
      Eigen::internal::PacketBlock<Pack, kLanes> block;
      unroll<kLanes>([&](int r) { block.packet[r] = load(source + r * from_stride); });
      Eigen::internal::ptranspose(block);
      unroll<kLanes>([&](int r) {
        const Narrowed values = __builtin_convertvector(block.packet[r], Narrowed);
        std::memcpy(target + r * to_stride, &values, sizeof values);
      });
    }
  }
  for (Index i = 0; i < from.rows(); ++i) {
    for (Index j = i < rows ? cols : 0; j < from.cols(); ++j)
      to(j, i) = static_cast<Scalar>(from(i, j));
  }
}

}  // namespace

void transpose(MatrixSpan to, const MatrixView& from) { transpose_into<double>(to, from); }
void transpose_to_single(Eigen::Ref<MatrixOf<float>> to, const MatrixView& from) {
  transpose_into<float>(to, from);
}

}  // namespace varinorm
