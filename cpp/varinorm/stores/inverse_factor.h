// M^-1 = W' D W, with W (n x n) unit lower triangular and D (n) positive. The size n is a multiple
// of 8, and W lies in 8 x 8 tiles, a panel of 8 rows after another, so every kernel streams it.
#pragma once

#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/kernels/cholesky.h"

namespace varinorm {

class InverseFactor {
 public:
  static constexpr Index kMostUpdates = 48;  // in one fold

  static double doubles_for(Index size) { return 0.5 * static_cast<double>(size) * (size + 8); }

  // Adds coordinates, with D = 1, that are independent of the others.
  void grow(Index size);
  void set_identity();
  void assign(const Cholesky& matrix);  // on the leading coordinates

  Index size() const { return diagonal_.size(); }
  Vector& diagonal() { return diagonal_; }
  const Vector& diagonal() const { return diagonal_; }
  bool is_identity() const { return identity_; }  // of W

  // The rows fall into this many parts of equal work, each a task for one thread.
  Index parts() const { return static_cast<Index>(part_ends_.size()) - 1; }
  Index part_begin(Index part) const { return part_ends_[part]; }
  Index part_end(Index part) const { return part_ends_[part + 1]; }

  // On the rows of one part: f = W x, and y = W' D f up to part_end. One read-only pass, 2n^2
  // flops.
  void apply(Index part, const double* x, double* f, double* y) const;

  // On the rows of one part: f = W x, for columns padded to a multiple of 8. n^2 flops a column.
  void whiten(Index part, const MatrixView& x, MatrixSpan f) const;

  // y = W' f, for columns padded likewise.
  void multiply_transposed(const MatrixView& f, MatrixSpan y) const;
  void multiply_transposed(const double* f, double* y) const;  // for one

  // M += weights[i] x_i x_i' for each i in turn, given the columns f = W x, which are destroyed.
  // Row i of `directions` gets M^-1 x_i from just before its turn. 2n^2 flops a column.
  void fold(MatrixSpan f, const VectorView& weights, MatrixSpan directions, Index first_row,
            bool threaded);

  // M^-1 becomes S M^-1 S, where S is I but for `ratio` at this coordinate.
  void stretch(Index coordinate, double ratio);

  Vector inverse_diagonal() const;  // of W' D W
  void copy_column(Index column, Eigen::Ref<Vector, 0, Eigen::InnerStride<>> out) const;
  void solve_in_place(VectorSpan x) const;             // x = W^-1 x
  void solve_transposed_in_place(VectorSpan x) const;  // x = W'^-1 x

  // Saves the leading `dimension` rows; the rest are padding.
  void transfer(const Archive& archive, Index dimension);

 private:
  static Index offset(Index row, Index column) {
    const Index panel = row / 8;
    return 32 * panel * (panel + 1) + column / 8 * 64 + row % 8 * 8 + column % 8;
  }
  const double* at(Index row, Index column) const { return tiles_.data() + offset(row, column); }
  double* at(Index row, Index column) { return tiles_.data() + offset(row, column); }

  static constexpr Index kMostParts = 32;

  struct Band {
    Index begin, end;  // rows
  };

  void fold_in_bands(MatrixSpan f, const VectorView& weights, MatrixSpan directions, Band whole);
  void compute_rotations(MatrixSpan f, const VectorView& weights, Band band);
  void rotate_columns(Index left, Band band, bool resumes, MatrixSpan directions);

  Vector tiles_, diagonal_;
  bool identity_ = true;
  std::vector<Index> part_ends_;
  Vector rotations_;  // scratch: [panel][update][take, give][row of the panel]
  Matrix carried_;    // scratch: the running sums of compute_rotations
};

}  // namespace varinorm
