// A row store in O(d k): M = F + B'B, with F diagonal and B a Frequent Directions sketch of at most
// 2k weighted rows. It is sketched in the metric of F, so the columns' units do not matter, and
// what a shrink takes from B multiplies F.
//
//   M^-1 = F^-1 - F^-1 B' (I + B F^-1 B')^-1 B F^-1
#pragma once

#include "varinorm/stores/row_store.h"

namespace varinorm {

class SketchStore final : public RowStore {
 public:
  SketchStore(Index dimension, Index sketch, double ridge);

  Index dimension() const override { return inverse_ridge_.size(); }
  Index sketch() const { return sketch_; }
  Index capacity() const override { return std::min<Index>(sketch_, 48); }
  Index rows_taken(Index offered) const override;
  Index open(const MatrixView& rows) override;
  MatrixView close(Index count) override;
  using RowStore::close;
  bool reshaped() const override { return reshaped_; }

  void solve(const VectorView& b, VectorSpan out) const override;
  void multiply(const VectorView& x, VectorSpan out) const override;

  // O(k^2) for each changed entry, and O(k^3).
  void add_to_diagonal(const VectorView& increments) override;
  void rescale(Index coordinate, double ratio) override;  // O(k)
  void scale(double factor) override;
  void grow(Index dimension, double ridge) override;
  void reset(double ridge) override;
  void transfer(const Archive& archive) override;

  double diagonal(Index i) const { return 1 / inverse_ridge_[i]; }  // of F
  Vector inverse_diagonal() const override;
  Matrix root(Vector& diagonal) const override;

 private:
  MatrixView rows() const { return rows_.topLeftCorner(size_, dimension()); }
  void factorise_from(Index first);
  void shrink();
  auto lower() const { return factor_.topLeftCorner(size_, size_).triangularView<Eigen::Lower>(); }

  Index sketch_, size_ = 0;
  bool reshaped_ = false;
  Vector inverse_ridge_;
  Matrix rows_;      // B, and after it the open block
  Matrix products_;  // B F^-1 B', in its lower triangle
  Matrix factor_;    // the Cholesky factor of I + products_
  Matrix whitened_;  // for the open block X: factor^-1 B F^-1 X'
  Matrix directions_;
};

}  // namespace varinorm
