#include "varinorm/norms/diagonal_norm.h"

#include <cmath>

namespace varinorm {

DiagonalNorm::DiagonalNorm(Index dimension, bool adaptive)
    : Norm(dimension),
      adaptive_(adaptive),
      squares_(Vector::Zero(dimension)),
      inverse_(Vector::Ones(dimension)),
      paid_(Vector::Zero(dimension)),
      row_(dimension) {}

void DiagonalNorm::multiply(const VectorView& x, VectorSpan out) const {
  out = x.cwiseQuotient(inverse_);
}

void DiagonalNorm::solve(const VectorView& b, VectorSpan out) const {
  out = b.cwiseProduct(inverse_);
}

std::span<const Outlook> DiagonalNorm::preview(const Rows& gradients, double scale) {
  Outlook outlook{0, 0, theta_dual_squared()};
  previewed_ = gradients;
  scale_ = scale;
  if (gradients.sparse()) {
    gradients.for_each(0, [&](Index i, double value) {
      value *= scale;
      outlook.dual_squared += value * value * inverse_[i];
      outlook.alignment += value * leader_[i];
    });
  } else {
    gradients.copy(0, scale, row_);
    outlook.dual_squared = row_.cwiseAbs2().dot(inverse_);
    outlook.alignment = row_.dot(leader_);
  }
  outlooks_[0] = outlook;
  return outlooks_;
}

void DiagonalNorm::commit(const VectorView& multipliers, double* leaders) {
  if (previewed_->sparse()) {
    if (leaders) Eigen::Map<Vector>(leaders, dimension()) = leader_;
    return commit_sparse(multipliers[0]);
  }
  settle_leader_sum();
  account_leader(multipliers[0], leaders, 0);
  theta_ += row_;
  if (adaptive_) {
    squares_ += row_.cwiseAbs2();
    invert_squares();
  }
  stale_ = true;
}

void DiagonalNorm::commit_sparse(double multiplier) {
  owed_ += multiplier;
  ++unsettled_work_;
  previewed_->for_each(0, [&](Index i, double value) {
    value *= scale_;
    leader_sum_[i] += (owed_ - paid_[i]) * leader_[i];
    paid_[i] = owed_;
    theta_dual_squared_ -= theta_[i] * leader_[i];
    theta_[i] += value;
    if (adaptive_) inverse_[i] = 1 / std::sqrt(1 + (squares_[i] += value * value));
    leader_[i] = theta_[i] * inverse_[i];
    theta_dual_squared_ += theta_[i] * leader_[i];
    ++unsettled_work_;
  });
  // An O(d) refresh, once it is paid for, keeps rounding from building up in the running sums.
  if (unsettled_work_ > 4 * dimension()) stale_ = true;
}

Vector DiagonalNorm::leader_sum() const {
  return leader_sum_.array() + (owed_ - paid_.array()) * leader_.array();
}

void DiagonalNorm::settle_leader_sum() {
  if (unsettled_work_ == 0) return;
  leader_sum_ = leader_sum();
  owed_ = 0;
  paid_.setZero();
  unsettled_work_ = 0;
}

void DiagonalNorm::solve_leader() {
  settle_leader_sum();
  solve(theta_, leader_);
}

void DiagonalNorm::invert_squares() { inverse_ = (1 + squares_.array()).sqrt().inverse(); }

void DiagonalNorm::quarter_matrix() {
  squares_ /= 4;
  invert_squares();
}

void DiagonalNorm::reset_matrix() {
  squares_.setZero();
  inverse_.setOnes();
}

void DiagonalNorm::transfer_matrix(const Archive& archive) {
  archive.field("squares", squares_);
  archive.field("inverse", inverse_);
  archive.field("owed", owed_);
  archive.field("paid", paid_);
  archive.field("unsettled_work", unsettled_work_);
}

}  // namespace varinorm
