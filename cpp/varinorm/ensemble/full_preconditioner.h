// M in a row store, at the speed of the store's blocks: the experts' scores for a block are one
// product, the rounds update them through the store's couplings, and one more product moves the
// points.
#pragma once

#include <memory>

#include "varinorm/ensemble/diagonal_preconditioner.h"
#include "varinorm/stores/dense_store.h"

namespace varinorm {

class FullPreconditioner : public Preconditioner {
 public:
  Index dimension() const final { return store_->dimension(); }
  void multiply(const VectorView& x, VectorSpan out) const final { store_->multiply(x, out); }
  void solve(const VectorView& b, VectorSpan out) const final { store_->solve(b, out); }

  Index block_rows(Index offered) const final { return store_->rows_taken(offered); }
  Index learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) final {
    return learn_beside(nullptr, batch, first, experts, points);
  }
  // `rest` is null, or has the part of each row that lies outside this block.
  virtual Index learn_beside(DiagonalPreconditioner::Rounds* rest, Batch& batch, Index first,
                             Experts& experts, MatrixSpan points);
  void snapshot(const MatrixView& points) final { snapshot_ = points; }

  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  void add_ridge(const VectorView& increments) final { store_->add_to_diagonal(increments); }
  void subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                       MatrixSpan points) final;

  Vector inverse_diagonal() const final { return store_->inverse_diagonal(); }
  Curvature curvature() const final;
  void add(const Curvature& more) final;
  void assign(const Curvature& whole) override;

  void reset(double ridge, Index) override { store_->reset(ridge); }
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 protected:
  virtual Index open(const MatrixView& rows) { return store_->open(rows); }

  explicit FullPreconditioner(std::unique_ptr<RowStore> store) : store_(std::move(store)) {}

  std::unique_ptr<RowStore> store_;
  Matrix slopes_;  // the bettor's in the last block: a row for each row, a column for each output
  Matrix snapshot_;

 private:
  Matrix scores_, stale_scores_, steps_;  // scratch: a row for each row of a block
};

class DensePreconditioner final : public FullPreconditioner {
 public:
  DensePreconditioner(Index dimension, Precision precision);

  Shape shape() const override { return {Layout::kDense, 0, dimension() - 1, precision_}; }
  Index whole_block() const override;
  Vector leverages(const Batch& rows) override;
  void assign(const Curvature& whole) override;
  double least_ridge_share() const override { return 0x1p-33; }  // M is rounded at about 1e-13
  double least_resolved_share() const override;
  HiddenSignal* hidden_signal() override { return least_resolved_share() > 0 ? &hidden_ : nullptr; }
  void give_up_single() override;
  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  void reset(double ridge, Index often) override;
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 private:
  DenseStore& factor() const { return static_cast<DenseStore&>(*store_); }
  Index open(const MatrixView& rows) override;
  void widen();

  Precision precision_;
  HiddenSignal hidden_;
  Index outputs_ = 1;
};

// A full sketch raises M between two rows. The leader must then be solved afresh, so theta is kept.
class SketchedPreconditioner final : public FullPreconditioner {
 public:
  SketchedPreconditioner(Index dimension, Index sketch);

  Shape shape() const override;
  Index whole_block() const override { return store_->capacity(); }
  bool compact() const override { return true; }
  Vector leverages(const Batch& rows) override;
  // A solve loses as many digits as a cell's square exceeds its ridge.
  double least_ridge_share() const override { return 0x1p-20; }

  Index learn_beside(DiagonalPreconditioner::Rounds* rest, Batch& batch, Index first,
                     Experts& experts, MatrixSpan points) override;
  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  double under_rows(Index coordinate, double ridge) const override;
  void leaders_replaced(const MatrixView& points) override;
  void reset(double ridge, Index often) override;
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 private:
  Matrix theta_;  // a column for each output
};

}  // namespace varinorm
