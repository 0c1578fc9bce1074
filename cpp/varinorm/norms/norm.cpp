#include "varinorm/norms/norm.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"

namespace varinorm {

Norm::Norm(Index dimension, bool leader_is_theta)
    : theta_(large_zeros(dimension)),
      leader_(large_zeros(leader_is_theta ? 0 : dimension)),
      leader_sum_(large_zeros(dimension)),
      outlooks_(1) {}

const Vector& Norm::leader() {
  if (stale_) {
    solve_leader();
    theta_dual_squared_ = for_stretches(
        dimension(), [&](auto piece) { return piece(theta_).dot(piece(last_leader())); });
    stale_ = false;
  }
  return last_leader();
}

double Norm::theta_dual_squared() {
  leader();
  return theta_dual_squared_;
}

void Norm::account_leader(double multiplier, double* leaders, Index round) {
  leader_sum_ += multiplier * leader_;
  if (leaders) Eigen::Map<Vector>(leaders + round * dimension(), dimension()) = leader_;
}

void Norm::shift(const VectorView& correction) {
  before_theta_changes();
  for_stretches(dimension(), [&](auto piece) { piece(theta_) += piece(correction); });
  stale_ = true;
}

void Norm::double_unit() {
  before_theta_changes();
  quarter_matrix();
  theta_ /= 2;
  stale_ = true;
}

void Norm::reset() {
  before_theta_changes();
  reset_matrix();
  for (Vector* values : {&theta_, &leader_, &leader_sum_}) values->setZero();
  stale_ = true;
}

void Norm::reset(Vector scales) {
  scales_ = std::move(scales);
  reset();
}

void Norm::raise_scales(std::span<const Rise> rises) {
  if (rises.empty()) return;
  raise_matrix(rises);
  for (const Rise& rise : rises) scales_[rise.coordinate] = rise.scale;
}

Vector Norm::increments(std::span<const Rise> rises) const {
  Vector added = Vector::Zero(dimension());
  for (const auto& [j, scale] : rises) added[j] = (scale - scales_[j]) * (scale + scales_[j]);
  return added;
}

Vector Norm::take_leader_sum() {
  settle_leader_sum();
  return std::exchange(leader_sum_, Vector::Zero(dimension()));
}

void Norm::transfer(const Archive& archive) {
  if (scales_.size() > 0) archive.field("scales", scales_);
  archive.require((scales_.array() > 0).all(), "scales");
  archive.field("theta", theta_);
  archive.field("leader", leader_);
  archive.field("leader_sum", leader_sum_);
  archive.field("theta_dual_squared", theta_dual_squared_);
  archive.field("stale", stale_);
  transfer_matrix(archive.section("matrix"));
}

}  // namespace varinorm
