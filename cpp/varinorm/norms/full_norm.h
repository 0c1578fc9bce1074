// Theorem 6: M = 2I + G, on any store of rank-one updates. With p = M^-1 g, q = g'p and
// a = g' leader, a round gives leader += p (1 - a) / (1 + q), and needs no further solve.
#pragma once

#include <memory>

#include "varinorm/linalg/row_store.h"
#include "varinorm/norms/norm.h"

namespace varinorm {

class FullNorm final : public Norm {
 public:
  static constexpr double kFloor = 2;

  // The store starts at kFloor * I.
  explicit FullNorm(std::unique_ptr<RowStore> store);

  void multiply(const VectorView& x, VectorSpan out) const override { store_->multiply(x, out); }
  void solve(const VectorView& b, VectorSpan out) const override { store_->solve(b, out); }

  double dropped() const override { return store_->dropped(); }
  Index block_size() const override { return store_->rows_taken(store_->capacity()); }
  std::span<const Outlook> preview(const Rows& gradients, double scale) override;
  void commit(const VectorView& multipliers, double* leaders) override;

 private:
  void quarter_matrix() override;
  void reset_matrix() override { store_->reset(kFloor); }
  void transfer_matrix(const Archive& archive) override { store_->transfer(archive); }

  std::unique_ptr<RowStore> store_;
  Matrix rows_;
  Vector alignments_;
};

}  // namespace varinorm
