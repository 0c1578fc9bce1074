// Matrix products on the library's own threads. They suit the skinny shapes of a block of rows,
// where BLAS spends its time packing, and they wake no second pool of spinning threads.
#pragma once

#include "varinorm/base/types.h"

namespace varinorm {

// A matrix read in place, row-major or transposed: any Eigen block, map or transpose converts.
struct Operand {
  template <class Dense>
  Operand(const Eigen::DenseBase<Dense>& matrix)  // NOLINT: implicit by design
      : data(matrix.derived().data()),
        rows(matrix.rows()),
        cols(matrix.cols()),
        row_stride(matrix.derived().rowStride()),
        col_stride(matrix.derived().colStride()) {}

  const double* at(Index row, Index col) const {
    return data + row * row_stride + col * col_stride;
  }

  const double* data;
  Index rows, cols, row_stride, col_stride;
};

// c += scale * a * b
void add_product(MatrixSpan c, const Operand& a, const Operand& b, double scale = 1);

// out = a * x
void multiply_rows(VectorSpan out, const MatrixView& a, const VectorView& x);

// out += a' * weights
void add_rows(VectorSpan out, const MatrixView& a, const VectorView& weights);

// to = from', by register blocks.
void transpose(MatrixSpan to, const MatrixView& from);
void transpose_to_single(Eigen::Ref<MatrixOf<float>> to, const MatrixView& from);

}  // namespace varinorm
