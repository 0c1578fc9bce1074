// The committee on a full matrix, dense or sketched, at the speed of the store's blocks: the
// experts' scores for a block are one product, the rounds update them through the store's
// couplings, and one more product moves the coefficients.
#pragma once

#include <memory>

#include "varinorm/linalg/row_store.h"
#include "varinorm/models/mixture_form.h"

namespace varinorm {

class StoreForm final : public MixtureForm {
 public:
  // A sketch changes M between rows, after which the bettor's leader is solved for again.
  StoreForm(const Scaler& scaler, const Loss& loss, Index outputs, std::unique_ptr<RowStore> store,
            bool sketched);

  Index begin_batch() override { return store_->rows_taken(store_->capacity()); }
  void learn(Batch& batch) override;

  bool compact() const override { return sketched_; }
  void multiply(const VectorView& x, VectorSpan out) const override { store_->multiply(x, out); }
  void solve(const VectorView& b, VectorSpan out) const override { store_->solve(b, out); }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;

 private:
  Index learn_block(Batch& batch, Index first);
  void play(const Example& example, Index t, double* prediction, double& curvature);
  void solve_leaders();
  void append(const MatrixView& rows);
  Vector solve_with_floor(const VectorView& b, double share) const;

  void raise_diagonal(const VectorView& increments) override { store_->raise_diagonal(increments); }
  bool in_use(Index) const override { return true; }
  void transfer_matrix(const Archive& archive, std::span<const Index> used) override;
  void restart_bettor() override;
  void refresh_theta() override;

  std::unique_ptr<RowStore> store_;
  bool sketched_;
  Matrix theta_;   // a column for each output; kept for a sketch only
  Vector floors_;  // the part of M's diagonal that is not data; merging adds the floors up

  Matrix scores_, steps_, slopes_;  // scratch: a row for each row of a block
};

}  // namespace varinorm
