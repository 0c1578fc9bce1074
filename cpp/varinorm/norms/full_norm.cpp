#include "varinorm/norms/full_norm.h"

#include "varinorm/stores/leader.h"

namespace varinorm {
namespace {

double step_length(const Outlook& round) {
  return leader_move(round.alignment, round.dual_squared).step;
}

}  // namespace

FullNorm::FullNorm(Index dimension, bool single)
    : Norm(dimension),
      asked_single_(single),
      store_(DenseStore::make(dimension, kRidge, single)),
      alignments_(store_->capacity()) {
  outlooks_.resize(store_->capacity());
}

std::span<const Outlook> FullNorm::preview(const Rows& gradients, double scale) {
  double theta_dual = theta_dual_squared();
  const Index offered = store_->rows_taken(gradients.count());
  // The spare columns keep rows from sharing cache sets.
  if (rows_.rows() < offered) rows_.resize(offered, round_up(dimension(), 8) + 8);
  auto rows = rows_.topLeftCorner(offered, dimension());
  for (Index t = 0; t < offered; ++t) {
    gradients.copy(t, scale, rows.row(t).transpose());
    alignments_[t] = rows.row(t).dot(leader_);
  }
  store_->open(rows);
  if (store_->strained_by(rows)) {
    store_ = store_->widened();
    stale_ = true;
    return preview(gradients, scale);
  }
  for (Index t = 0;; ++t) {
    const double q = store_->leverage(), a = alignments_[t];
    outlooks_[t] = {q, a, theta_dual};
    theta_dual += leader_move(a, q).growth;
    alignments_.segment(t + 1, offered - t - 1) += step_length(outlooks_[t]) * store_->coupling();
    if (!store_->absorb(1)) return {outlooks_.data(), static_cast<std::size_t>(t + 1)};
  }
}

void FullNorm::commit(const VectorView& multipliers, double* leaders) {
  const MatrixView directions = store_->close(multipliers.size());
  for (Index t = 0; t < multipliers.size(); ++t) {
    account_leader(multipliers[t], leaders, t);
    leader_ += step_length(outlooks_[t]) * directions.row(t);
    theta_ += rows_.row(t).head(dimension());
  }
  theta_dual_squared_ = theta_.dot(leader_);
}

void FullNorm::reset_matrix() {
  scales_.size() > 0 ? store_->reset(kRidge * scales_.cwiseAbs2()) : store_->reset(kRidge);
}

void FullNorm::raise_matrix(std::span<const Rise> rises) {
  const Vector added = kRidge * increments(rises);
  if (store_->single() && added.maxCoeff() > 1e28) store_ = store_->widened();
  store_->add_to_diagonal(added);
  stale_ = true;
}

void FullNorm::transfer_matrix(const Archive& archive) {
  bool single = store_->single();
  if (asked_single_) archive.field("single", single);
  if (single != store_->single()) store_ = DenseStore::make(dimension(), kRidge, single);
  store_->transfer(archive);
}

// 2I + G / 4 = (2I + G) / 4 + 1.5 I
void FullNorm::quarter_matrix() {
  store_->scale(0.25);
  store_->add_to_diagonal(Vector::Constant(dimension(), 0.75 * kRidge));
}

}  // namespace varinorm
