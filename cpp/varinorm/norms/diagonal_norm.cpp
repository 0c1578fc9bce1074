#include "varinorm/norms/diagonal_norm.h"

#include <cmath>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

// An entry of M^-1, or an array of them.
template <class Scale, class Squares>
auto inverse_of(const Scale& scale, const Squares& squares) {
  using std::sqrt;
  return 1 / (scale * sqrt(scale * scale + squares));
}

}  // namespace

DiagonalNorm::DiagonalNorm(Index dimension, bool adaptive)
    : Norm(dimension, !adaptive),
      adaptive_(adaptive),
      squares_(large_zeros(adaptive ? dimension : 0)),
      inverse_(squares_),
      paid_(large_zeros(dimension)) {
  inverse_.setOnes();
}

void DiagonalNorm::multiply(const VectorView& x, VectorSpan out) const {
  out = x;
  if (adaptive_) out.array() /= inverse_.array();
}

void DiagonalNorm::solve(const VectorView& b, VectorSpan out) const {
  for_stretches(dimension(), [&](auto piece) {
    if (adaptive_) piece(out) = piece(b).cwiseProduct(piece(inverse_));
    if (!adaptive_) piece(out) = piece(b);
  });
}

std::optional<Vector> DiagonalNorm::diagonal() const {
  if (!adaptive_) return Vector::Ones(dimension());
  Vector weights(dimension());
  for_stretches(dimension(), [&](auto piece) { piece(weights) = piece(inverse_).cwiseInverse(); });
  return weights;
}

// Calls visit(first column, entries) on pieces of the dense previewed row that stay in L1, so that
// each array is read from memory once, and adds up the pairs of sums that it returns.
template <class Visit>
Eigen::Array2d DiagonalNorm::sum_over_pieces(const Visit& visit) const {
  constexpr Index kPiece = 512;
  return sum_over_stretches(
      dimension(),
      [&](Index begin, Index size) {
        Eigen::Matrix<double, kPiece, 1> buffer;
        Eigen::Array2d sum(0, 0);
        for (Index first = begin; first < begin + size; first += kPiece) {
          auto entries = buffer.head(std::min(kPiece, begin + size - first));
          previewed_->columns(first, entries.size()).copy(0, scale_, entries);
          sum += visit(first, entries);
        }
        return sum;
      },
      adaptive_);
}

std::span<const Outlook> DiagonalNorm::preview(const Rows& gradients, double scale) {
  const Vector& leader = this->leader();
  previewed_ = gradients;
  scale_ = scale;
  Eigen::Array2d sums(0, 0);
  if (gradients.sparse()) {
    gradients.for_each(0, [&](Index i, double value) {
      value *= scale;
      sums += value * Eigen::Array2d(adaptive_ ? value * inverse_[i] : value, leader[i]);
    });
  } else {
    sums = sum_over_pieces([&](Index first, const auto& g) {
      const Index size = g.size();
      return Eigen::Array2d(
          adaptive_ ? g.cwiseAbs2().dot(inverse_.segment(first, size)) : g.squaredNorm(),
          g.dot(leader.segment(first, size)));
    });
  }
  outlooks_[0] = {sums[0], sums[1], theta_dual_squared_};
  return outlooks_;
}

void DiagonalNorm::commit(const VectorView& multipliers, double* leaders) {
  if (leaders) Eigen::Map<Vector>(leaders, dimension()) = last_leader();
  if (previewed_->sparse()) return commit_sparse(multipliers[0]);
  settle_leader_sum();
  theta_dual_squared_ = sum_over_pieces([&](Index first, const auto& g) {
    const auto piece = [&](auto& values) { return values.segment(first, g.size()).array(); };
    piece(leader_sum_) += multipliers[0] * piece(last_leader());
    piece(theta_) += g.array();
    if (adaptive_) {
      piece(squares_) += g.array().square();
      if (scales_.size() > 0) {
        piece(inverse_) = inverse_of(piece(scales_), piece(squares_));
      } else {
        piece(inverse_) = inverse_of(1.0, piece(squares_));
      }
      piece(leader_) = piece(theta_) * piece(inverse_);
    }
    return Eigen::Array2d((piece(theta_) * piece(last_leader())).sum(), 0);
  })[0];
}

void DiagonalNorm::pay(Index i) {
  leader_sum_[i] += (owed_ - paid_[i]) * last_leader()[i];
  paid_[i] = owed_;
}

void DiagonalNorm::raise_matrix(std::span<const Rise> rises) {
  for (const auto& [i, scale] : rises) {
    pay(i);
    theta_dual_squared_ -= theta_[i] * leader_[i];
    inverse_[i] = inverse_of(scale, squares_[i]);
    leader_[i] = theta_[i] * inverse_[i];
    theta_dual_squared_ += theta_[i] * leader_[i];
  }
}

void DiagonalNorm::commit_sparse(double multiplier) {
  owed_ += multiplier;
  ++unsettled_work_;
  const Vector& leader = last_leader();
  previewed_->for_each(0, [&](Index i, double value) {
    value *= scale_;
    pay(i);
    theta_dual_squared_ -= theta_[i] * leader[i];
    theta_[i] += value;
    if (adaptive_) {
      inverse_[i] = inverse_of(scales_.size() > 0 ? scales_[i] : 1, squares_[i] += value * value);
      leader_[i] = theta_[i] * inverse_[i];
    }
    theta_dual_squared_ += theta_[i] * leader[i];
    ++unsettled_work_;
  });
  // An O(d) refresh, once it is paid for, keeps rounding from building up in the running sums.
  if (unsettled_work_ > 4 * dimension()) stale_ = true;
}

Vector DiagonalNorm::leader_sum() const {
  return leader_sum_.array() + (owed_ - paid_.array()) * last_leader().array();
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
  if (adaptive_) solve(theta_, leader_);
}

void DiagonalNorm::quarter_matrix() {
  squares_ /= 4;
  invert();
}

void DiagonalNorm::reset_matrix() {
  squares_.setZero();
  invert();
}

void DiagonalNorm::invert() {
  if (scales_.size() > 0) {
    inverse_ = inverse_of(scales_.array(), squares_.array());
  } else {
    inverse_ = inverse_of(1.0, squares_.array());
  }
}

void DiagonalNorm::transfer_matrix(const Archive& archive) {
  archive.field("squares", squares_);
  archive.field("inverse", inverse_);
  archive.field("owed", owed_);
  archive.field("paid", paid_);
  archive.field("unsettled_work", unsettled_work_);
}

}  // namespace varinorm
