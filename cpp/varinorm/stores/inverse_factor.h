// M^-1 = W' D W, with W (n x n) unit lower triangular and D (n) positive. W is in `Scalar` and D in
// double. W lies in tiles of 8 rows, each a cache line wide, a panel of 8 rows after another, so
// every kernel streams it. The size n is a multiple of that width.
#pragma once

#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/kernels/cholesky.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {

constexpr Index kMostUpdates = 48;  // in one fold

template <class Scalar>
class InverseFactor {
 public:
  using View = Eigen::Ref<const MatrixOf<Scalar>>;
  using Span = Eigen::Ref<MatrixOf<Scalar>>;

  static constexpr Index kWide = simd::kLineOf<Scalar>, kTile = 8 * kWide;
  static constexpr bool kSingle = std::is_same_v<Scalar, float>;

  static double doubles_for(Index size) {
    return 4.0 / kWide * static_cast<double>(size) * static_cast<double>(size + kWide);
  }

  // Adds coordinates, with D = 1, that are independent of the others.
  void grow(Index size);
  void set_identity();
  // Both on the leading coordinates.
  void assign(const Cholesky& matrix);
  void assign(const InverseFactor<float>& narrow, Index dimension);

  Index size() const { return diagonal_.size(); }
  Vector& diagonal() { return diagonal_; }
  const Vector& diagonal() const { return diagonal_; }
  // An untouched coordinate's may be beyond single precision, but only ever multiplies 0.
  Scalar rounded_diagonal(Index i) const {
    return static_cast<Scalar>(kSingle ? std::min(diagonal_[i], 1e30) : diagonal_[i]);
  }
  double entry(Index row, Index column) const { return *at(row, column); }  // of W's triangle
  bool is_identity() const { return identity_; }                            // of W

  // The rows fall into this many parts of equal work, each a task for one thread.
  Index parts() const { return static_cast<Index>(part_ends_.size()) - 1; }
  Index part_begin(Index part) const { return part_ends_[part]; }
  Index part_end(Index part) const { return part_ends_[part + 1]; }

  // On the rows of one part: f = W x, and y = W' D f up to part_end. One read-only pass, 2n^2
  // flops.
  void apply(Index part, const Scalar* x, Scalar* f, Scalar* y) const;

  // On the rows of one part: f = W x, for columns padded to whole packs. n^2 flops a column.
  void whiten(Index part, const View& x, Span f) const;

  // y = W' f, for columns padded likewise.
  void multiply_transposed(const View& f, Span y) const;
  void multiply_transposed(const Scalar* f, Scalar* y) const;  // for one

  // M += weights[i] x_i x_i' for each i in turn, given the columns f = W x, which are destroyed.
  // Row i of `directions` gets M^-1 x_i from just before its turn. 2n^2 flops a column.
  void fold(Span f, const VectorView& weights, Span directions, Index first_row, bool threaded);

  // M^-1 becomes S M^-1 S, where S is I but for `ratio` at this coordinate.
  void stretch(Index coordinate, double ratio);

  Vector inverse_diagonal() const;  // of W' D W
  void copy_column(Index column, Eigen::Ref<VectorOf<Scalar>, 0, Eigen::InnerStride<>> out) const;
  void solve_in_place(VectorSpan x) const;             // x = W^-1 x
  void solve_transposed_in_place(VectorSpan x) const;  // x = W'^-1 x

  // Saves the leading `dimension` rows; the rest are padding.
  void transfer(const Archive& archive, Index dimension);

 private:
  static Index offset(Index row, Index column) {
    const Index panel = row / 8;
    const Index tiles_above = kWide == 8 ? panel * (panel + 1) / 2 : (panel + 1) * (panel + 1) / 4;
    return (tiles_above + column / kWide) * kTile + row % 8 * kWide + column % kWide;
  }
  const Scalar* at(Index row, Index column) const { return tiles_.data() + offset(row, column); }
  Scalar* at(Index row, Index column) { return tiles_.data() + offset(row, column); }
  // Eight adjacent entries.
  auto eight(Index row, Index column) const {
    return Eigen::Map<const Eigen::Array<Scalar, 8, 1>>(at(row, column)).template cast<double>();
  }

  static constexpr Index kMostParts = 32;

  struct Band {
    Index begin, end;  // rows
  };

  void fold_in_bands(Span f, const VectorView& weights, Span directions, Band whole);
  void compute_rotations(Span f, const VectorView& weights, Band band);
  void rotate_columns(Index left, Band band, bool resumes, Span directions);

  VectorOf<Scalar> tiles_;
  Vector diagonal_;
  bool identity_ = true;
  std::vector<Index> part_ends_;
  VectorOf<Scalar> rotations_;  // scratch: [line of rows][update][take, give][row in the line]
  MatrixOf<Scalar> carried_;    // scratch: the running sums of compute_rotations
};

}  // namespace varinorm
