// Cholesky factors L_j L_j' = I + K_j for m poles j at once, growing a row at a time. Eight poles
// lie side by side in each entry, so the scalar algorithm runs on whole vectors. A "k x m" matrix
// holds one k-vector for each pole.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {

class Capacitance {
 public:
  static double doubles_for(Index poles, Index rows) { return 0.5 * poles * rows * (rows + 1.0); }

  // Forgets all rows. `poles` is a multiple of 8.
  void reserve(Index poles, Index capacity);

  // Computes rows first, first + 1, ... from K(s, first + b) of pole j = couplings(s, b * m + j).
  // duals(b, j) gets L_j(t, t)^2 - 1 without the rounding of the sum. m k^2 flops a row.
  void extend(Index first, const MatrixView& couplings, MatrixSpan duals);

  void solve_in_place(MatrixSpan x) const;             // x_j = L_j^-1 x_j
  void solve_transposed_in_place(MatrixSpan x) const;  // x_j = L_j'^-1 x_j

  // For the eight poles from `pole` on: L(row, column), or its inverse on the diagonal.
  auto entry(Index pole, Index row, Index column) const {
    return simd::line(row_at(pole, row) + simd::kLine * column);
  }

  void transfer(const Archive& archive, Index rows);

 private:
  Index offset(Index pole, Index row) const {
    return pole / 8 * group_size_ + 4 * row * (row + 1) + pole % 8;
  }
  const double* row_at(Index pole, Index row) const { return values_.data() + offset(pole, row); }
  double* row_at(Index pole, Index row) { return values_.data() + offset(pole, row); }

  template <int Height>
  void substitute(Index pole, double* const* targets, Index stride, Index begin, Index end) const;
  template <class Task>
  void for_each_group(Index rows, const Task& task) const;

  Index poles_ = 0, group_size_ = 0;
  Vector values_;
};

}  // namespace varinorm
