// A dense M as an inverse triangular factor of M_0, plus a few pending rows:
//
//   M^-1 = W' D W - sum over pending t of gain_t p_t p_t'.
//
// Holding rows back makes a single row one read-only pass over the triangle. Pending rows and a
// block are folded into the factor together. 3d^2 flops a row in a block, d^2 / 2 doubles of state.
#pragma once

#include "varinorm/stores/dense_store.h"
#include "varinorm/stores/inverse_factor.h"

namespace varinorm {

template <class Scalar>
class TriangularStoreOf final : public DenseStore {
 public:
  TriangularStoreOf(Index dimension, double ridge) { grow(dimension, ridge); }

  bool single() const override { return kSingle; }
  bool strained_by(const MatrixView& rows) const override;
  std::unique_ptr<DenseStore> widened() override;

  Index dimension() const override { return dimension_; }
  Index rows_taken(Index offered) const override;
  Index capacity() const override { return capacity_; }
  Index open(const MatrixView& rows) override;
  MatrixView close(Index count) override;
  using RowStore::close;

  // M += rows' rows. Quicker than open and close, which it needs only for a few rows.
  void append(const MatrixView& rows);
  Index append(const Rows& rows);  // the first few; returns how many

  void solve(const VectorView& b, VectorSpan out) const override;
  void solve_rows(MatrixSpan rows) override;
  void multiply(const VectorView& x, VectorSpan out) const override;
  Matrix root(Vector& diagonal) const override;
  double log_determinant() const;
  void leverages(const Rows& rows, VectorSpan out) const override;
  void colour(MatrixSpan rows);  // standard normal rows get covariance M^-1
  Vector inverse_diagonal() const override;

  // Takes the first few rows out of M, and returns how many. That is 0 if one of them would leave
  // less than the share `least` of M in its direction.
  Index remove(const Rows& rows, double least);
  // M += increment at one entry of the diagonal. It waits among the pending rows.
  void add_to_entry(Index coordinate, double increment);

  // 4d^2 / 3 flops for each changed entry. Next to free until the first fold, and for a coordinate
  // that no row has touched.
  void add_to_diagonal(const VectorView& increments) override;
  void rescale(Index coordinate, double ratio) override;  // O(d)
  void scale(double factor) override;
  void grow(Index dimension, double ridge) override;
  using DenseStore::reset;
  void reset(const VectorView& diagonal) override;
  void assign(const Cholesky& matrix) override;
  void transfer(const Archive& archive) override;

 private:
  friend class TriangularStoreOf<float>;

  using Factor = InverseFactor<Scalar>;
  using Cells = MatrixOf<Scalar>;
  static constexpr bool kSingle = Factor::kSingle;
  static constexpr Index kWide = Factor::kWide;
  static constexpr Index kPadding = std::max(8, simd::kLanesOf<Scalar>);  // of a block's columns

  // Fewer rows are quicker one by one, since a block ends with a pass that writes the factor.
  static constexpr Index kLeastBlock = 6;

  struct Leverages {
    double plain, current;  // under M_0 and under M
  };

  Leverages solve_padded(const VectorView& b, Scalar* out) const;
  void set_columns(Cells& columns, const MatrixView& rows) const;
  template <class Use>
  void for_each_block(Index rows, const Use& use) const;
  MatrixView copy_first(const Rows& rows);
  void open_row(const VectorView& row);
  void whiten(const MatrixView& rows, bool with_gram);
  void fold(Index count, Index first_row = 0);
  void replay_pending();
  double pending_growth() const { return pending_ ? growths_[pending_ - 1] : 0; }

  Index dimension_ = 0, capacity_ = 0, pending_ = 0;
  Factor factor_;
  Cells whitened_;    // column t is W x_t
  Cells directions_;  // row t is p_t

  Matrix copies_, widened_directions_;  // scratch for a block
  Cells columns_, scaled_, partial_grams_;
  mutable VectorOf<Scalar> row_, whitened_row_, solution_;  // scratch for one row
  mutable Cells partial_sums_;
  mutable bool backwards_ = false;
  bool whitened_block_ = false;  // since the last fold
};

using TriangularStore = TriangularStoreOf<double>;

}  // namespace varinorm
