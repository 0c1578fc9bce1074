// The committee on a full matrix, dense or sketched, at the speed of the store's blocks: the
// experts' scores for a block are one product, the rounds update them through the store's
// couplings, and one more product moves the coefficients. store_form_floors.cpp adapts the floors
// of M, and store_form_merge.cpp merges two models.
#pragma once

#include <memory>

#include "varinorm/models/mixture_form.h"
#include "varinorm/stores/triangular_store.h"

namespace varinorm {

class StoreForm final : public MixtureForm {
 public:
  // `projected` if points will be projected in the norm of M.
  StoreForm(const Scaler& scaler, const Loss& loss, Index outputs, std::unique_ptr<RowStore> store,
            bool projected);

  Index begin_batch() override;
  void learn(Batch& batch) override;
  bool restates() const override { return dense_; }
  double restate(Index coordinate, double ratio) override;

  bool compact() const override { return !dense_; }
  void multiply(const VectorView& x, VectorSpan out) const override { store_->multiply(x, out); }
  void solve(const VectorView& b, VectorSpan out) const override { store_->solve(b, out); }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;

 private:
  Index learn_block(Batch& batch, Index first, Index offered);
  void play(const Example& example, Index t, double* prediction, double& curvature);
  void solve_leaders();  // after a sketch has changed M between rows

  Index next_review() const;
  void review_floors();
  bool rescale_floors(const Vector& part);
  void rein_in_experts();
  Vector least_floors() const;
  Index rows_within_floors(const Batch& batch, Index first) const;
  void learn_under_higher_floors(Batch& batch, Index t);
  Vector solved(const Vector& b) const;

  void append(const MatrixView& rows);
  Vector solve_with_floor(const VectorView& b, double share) const;

  void add_to_diagonal(const VectorView& increments) override {
    store_->add_to_diagonal(increments);
  }
  double floor_share(Index i) const override { return floors_[i] / scaler_.floor(); }
  bool in_use(Index) const override { return true; }
  void transfer_matrix(const Archive& archive, std::span<const Index> used) override;
  void restart_bettor() override;
  void refresh_theta() override;

  std::unique_ptr<RowStore> store_;
  TriangularStore* dense_;  // the same store, or null for a sketch
  bool projected_;
  Matrix theta_;       // a column for each output; kept for a sketch only
  Vector floors_;      // the part of M's diagonal that is not data
  double misfit_ = 0;  // the least value of the quadratic that seat 0 minimises

  Matrix scores_, steps_, slopes_;  // scratch: a row for each row of a block
};

}  // namespace varinorm
