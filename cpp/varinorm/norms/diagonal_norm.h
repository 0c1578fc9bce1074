// M = H (H^2 + diag G)^1/2 for the scales H, or M = I when it is not adaptive.
// A sparse row costs O(non-zeros).
#pragma once

#include <optional>

#include "varinorm/norms/norm.h"

namespace varinorm {

class DiagonalNorm final : public Norm {
 public:
  DiagonalNorm(Index dimension, bool adaptive);

  void multiply(const VectorView& x, VectorSpan out) const override;
  void solve(const VectorView& b, VectorSpan out) const override;
  std::optional<Vector> diagonal() const override;

  bool takes_scales() const override { return adaptive_; }

  std::span<const Outlook> preview(const Rows& gradients, double scale) override;
  void commit(const VectorView& multipliers, double* leaders) override;
  Vector leader_sum() const override;

 private:
  void before_theta_changes() override { settle_leader_sum(); }
  void quarter_matrix() override;
  void reset_matrix() override;
  void raise_matrix(std::span<const Rise> rises) override;
  void settle_leader_sum() override;
  void transfer_matrix(const Archive& archive) override;
  void solve_leader() override;

  void commit_sparse(double multiplier);
  void pay(Index coordinate);
  void invert();
  template <class Visit>
  Eigen::Array2d sum_over_pieces(const Visit& visit) const;

  bool adaptive_;
  Vector squares_, inverse_;  // diag G and M^-1; empty unless adaptive

  // Sparse rounds leave leader_sum_[i] short of (owed_ - paid_[i]) * leader_[i].
  double owed_ = 0;
  Vector paid_;
  Index unsettled_work_ = 0;

  std::optional<Rows> previewed_;
  double scale_ = 1;
};

}  // namespace varinorm
