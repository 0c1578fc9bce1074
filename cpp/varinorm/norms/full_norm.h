// Theorem 6: M = 2I + G, on a triangular factor. With p = M^-1 g, q = g'p and
// a = g' leader, a round gives leader += p (1 - a) / (1 + q), and needs no further solve.
#pragma once

#include "varinorm/norms/norm.h"
#include "varinorm/stores/dense_store.h"

namespace varinorm {

class FullNorm final : public Norm {
 public:
  static constexpr double kRidge = 2;

  FullNorm(Index dimension, bool single);

  void multiply(const VectorView& x, VectorSpan out) const override { store_->multiply(x, out); }
  void solve(const VectorView& b, VectorSpan out) const override { store_->solve(b, out); }

  bool learns_by_rank_one() const override { return true; }
  bool takes_scales() const override { return true; }

  Index block_size() const override { return store_->rows_taken(store_->capacity()); }
  std::span<const Outlook> preview(const Rows& gradients, double scale) override;
  void commit(const VectorView& multipliers, double* leaders) override;

 private:
  void quarter_matrix() override;
  void reset_matrix() override;
  void raise_matrix(std::span<const Rise> rises) override;
  void transfer_matrix(const Archive& archive) override;

  bool asked_single_;
  std::unique_ptr<DenseStore> store_;
  Matrix rows_;
  Vector alignments_;
};

}  // namespace varinorm
