// M = (I + G)^1/2 (Theorem 7) or 2I + G, on a store that applies M^-1 as a sum over poles. Each
// pole is a "full" norm of its own, so a round's scalars come from r_j = L_j^-1 U R_j theta without
// forming a vector. The leader is expanded only when someone asks for the point.
#pragma once

#include <memory>

#include "varinorm/norms/norm.h"
#include "varinorm/stores/shifted_store.h"

namespace varinorm {

class SpectralNorm final : public Norm {
 public:
  explicit SpectralNorm(std::unique_ptr<ShiftedStore> store);

  void multiply(const VectorView& x, VectorSpan out) const override {
    out = store_->apply_inverse(x);
  }
  void solve(const VectorView& b, VectorSpan out) const override { out = store_->apply(b); }
  bool compact() const override { return store_->compact(); }
  Matrix dense() const override;
  Vector map_spectrum(const VectorView& v, const SpectralChange& change) const override;

  // They must be at least 1.
  bool takes_scales() const override { return store_->power() == Power::kInverse && !compact(); }

  double dropped() const override { return store_->dropped(); }
  Index block_size() const override { return store_->block_size(); }
  std::span<const Outlook> preview(const Rows& gradients, double scale) override;
  void commit(const VectorView& multipliers, double* leaders) override;
  Vector leader_sum() const override;

 private:
  void before_theta_changes() override;
  void quarter_matrix() override { store_->scale(0.25); }
  void settle_leader_sum() override;
  void reset_matrix() override;
  void raise_matrix(std::span<const Rise> rises) override;
  void transfer_matrix(const Archive& archive) override;
  void solve_leader() override;

  void add_to_diagonal(const Vector& increments, bool dwarfs);
  void track();
  void advance(Matrix& whitened, Index round) const;
  Vector current_leader(Index rows) const;
  const Vector& turned_theta() const { return store_->has_basis() ? turned_theta_ : theta_; }

  std::unique_ptr<ShiftedStore> store_;

  bool tracked_ = false;  // whether the next three hold for the store as it is
  Vector turned_theta_;   // in the store's basis
  Matrix whitened_;       // r
  Vector theta_duals_;    // theta' (A + shift_j)^-1 theta

  // The leader is linear in theta and r, so its weighted sum is kept in those terms until the store
  // changes: combine(theta, owed, L'^-1 owed_whitened + owed_rows).
  double owed_ = 0;
  bool owes_ = false;
  Matrix owed_whitened_;
  Vector owed_rows_;

  // For each previewed round and pole.
  Matrix alignments_, next_theta_duals_, trial_whitened_;
  std::optional<Rows> previewed_;
  double scale_ = 1;
};

}  // namespace varinorm
