#include "varinorm/ensemble/ridge_prior.h"

#include <bit>
#include <utility>

#include "varinorm/base/saved_lists.h"
#include "varinorm/ensemble/evidence.h"

namespace varinorm {
namespace {

using simd::line;

// The first ridge over |z|^2: the noise over the prior variance of a score.
// A classifier's rows bring less curvature.
constexpr double kRegressionRidge = 0.3, kClassRidge = 0.15;

// Bounds on the ridge, as shares of the first.
constexpr double kLeastProjectedShare = 0x1p-20, kMostRegressionShare = 64;
constexpr double kMostLogLinkShare = 1024;  // rare events are far noisier than their mean

constexpr double kMostForgone = 0.005, kNegligibleLoss = 1e-5;

// Each change uncovers weaker directions, and so fresh evidence.
constexpr int kMostChanges = 4;

// A ridge that is far too strong leaves smooth residuals, which must not void the evidence.
constexpr double kLeastEffectiveRows = 8;

// One output's stepping lanes and average, less lane 0.
Lanes gaps(const double* lanes) {
  return line(lanes) * (1 - only(kBettor)) - stepping_lanes() * lanes[kNewton];
}

// M has gained `increments` at these coordinates. Lane 0 and the leader follow exactly. An expert
// with a high gain has already overcome its ridge: it feels a rise, but of a fall only lane 0's.
void follow_ridge(std::span<const Index> coordinates, const Vector& increments,
                  Preconditioner& matrix, Experts& experts, MatrixSpan points) {
  Matrix forces(increments.size(), points.cols());
  for (Index j = 0; j < forces.rows(); ++j) {
    for (Index k = 0; k < points.cols(); k += kExperts) {
      const double* lanes = &points(coordinates[j], k);
      line(&forces(j, k)) =
          increments[j] * line(lanes) - std::min(increments[j], 0.0) * gaps(lanes);
    }
  }
  matrix.subtract_solved(coordinates, forces, points);
  Lanes work = Lanes::Zero();
  for (Index j = 0; j < forces.rows(); ++j) {
    for (Index k = 0; k < points.cols(); k += kExperts)
      work += line(&forces(j, k)) * line(&points(coordinates[j], k));
  }
  experts.residual_squares = std::max(experts.residual_squares + work[kNewton], 0.0);
  experts.theta_dual_squared -= work[kBettor];
}

}  // namespace

void RidgePrior::restart(double row_squares, const Family& family) {
  first_ = (family.classifies() ? kClassRidge : kRegressionRidge) * row_squares;
  changed_.resize(0);
}

Vector RidgePrior::all(Index dimension) const {
  return Vector::NullaryExpr(dimension, [&](Index i) { return at(i); });
}

void RidgePrior::set(std::span<const Index> coordinates, const Vector& ridges) {
  if (coordinates.empty()) return;
  const Index size = std::max(changed_.size(), std::ranges::max(coordinates) + 1);
  changed_.conservativeResizeLike(Vector::Constant(size, first_));
  changed_(coordinates) = ridges;
}

void RidgePrior::follow_units(std::span<const UnitChange> changes, Preconditioner& matrix,
                              Experts& experts, MatrixSpan points) const {
  std::vector<Index> coordinates;
  coordinates.reserve(changes.size());
  Vector increments(changes.size());
  for (const auto [i, ratio] : changes) {
    const double diagonal = ratio < 1 ? matrix.under_rows(i, at(i)) : at(i);
    increments[std::ssize(coordinates)] = diagonal * (1 - 1 / (ratio * ratio));
    coordinates.push_back(i);
    for (Index k = 0; k < points.cols(); k += kExperts) line(&points(i, k)) *= ratio;
  }
  matrix.rescale(changes, increments);
  follow_ridge(coordinates, increments, matrix, experts, points);
}

Index RidgePrior::next_review(Index rounds) {
  const Index after = std::max<Index>(rounds, 7);
  const auto step = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(after)) / 2);
  return round_up(after + 1, step);
}

bool RidgePrior::review(Preconditioner& matrix, Experts& experts, MatrixSpan points) {
  const auto members = matrix.members();
  if (members.empty()) return review_block(matrix, experts, points);
  RidgePrior block(projected_);
  block.first_ = first_;
  block.changed_ =
      Vector::NullaryExpr(std::ssize(members), [&](Index j) { return at(members[j]); });
  Matrix block_points = points(members, Eigen::placeholders::all);
  if (!block.review_block(matrix.block(), experts, block_points)) return false;
  points(members, Eigen::placeholders::all) = block_points;
  set(members, block.changed_);
  return true;
}

bool RidgePrior::review_block(Preconditioner& matrix, Experts& experts, MatrixSpan points) {
  if (matrix.least_ridge_share() == 1 || !uses(Heuristic::evidence)) return false;
  const Index dimension = points.rows();
  const Vector seen = (points.array() != 0).rowwise().any().cast<double>();
  if (static_cast<double>(experts.rounds()) <= seen.sum()) return false;
  if (HiddenSignal* hidden = matrix.hidden_signal()) {
    // A loss that is next to nothing beside the targets' is not worth double precision.
    const HiddenSignal signal = std::exchange(*hidden, {});
    const double share = signal.share(matrix, experts.rounds());
    if (share > kMostForgone && share * experts.residual_squares >
                                    kNegligibleLoss * static_cast<double>(experts.rounds())) {
      matrix.give_up_single();
      experts.must_start_again = signal.dominates();
    }
  }
  bool changed = false;
  for (int i = 0; i < (uses(Heuristic::repeated_review) ? kMostChanges : 1); ++i) {
    if (!scale_part(all(dimension).cwiseProduct(seen), matrix, experts, points)) break;
    changed = true;
  }
  return changed;
}

bool RidgePrior::scale_part(const Vector& part, Preconditioner& matrix, Experts& experts,
                            MatrixSpan points) {
  const double highest = part.maxCoeff();
  if (highest == 0) return false;
  const bool classifies = experts.family().classifies();
  // Under a log link a few rows with many zeros look free of noise, and would lose their ridge.
  const bool logarithmic = experts.family().logarithmic();
  const double least = logarithmic ? first_
                                   : first_ * std::max(matrix.least_ridge_share(),
                                                       projected_ ? kLeastProjectedShare : 0);
  const double most = first_ * (classifies    ? 1
                                : logarithmic ? kMostLogLinkShare
                                              : kMostRegressionShare);
  const Matrix minimum =
      points(Eigen::placeholders::all, Eigen::seqN(0, experts.outputs(), kExperts)).transpose();
  const auto rounds = static_cast<double>(experts.rounds());
  const auto outputs = static_cast<double>(experts.free_outputs());
  Fit fit{experts.residual_squares, classifies ? 0 : rounds * outputs, 1, outputs};
  if (uses(Heuristic::autocorrelation))
    fit.share = std::min(std::max(experts.effective_share(), kLeastEffectiveRows / rounds), 1.0);
  const double resolved = first_ * matrix.least_resolved_share();
  const auto [factor, beyond, slope] =
      likeliest_factor(matrix, part, minimum, fit,
                       {least / highest, first_ / highest, most / highest, resolved / highest});
  if (HiddenSignal* hidden = matrix.hidden_signal(); hidden && slope != 0 && fit.squares > 0)
    *hidden = {beyond, slope * slope / (rounds * fit.squares)};
  if (factor == 1) return false;

  const Vector ridges = all(points.rows());
  changed_ = (ridges - part + factor * part).cwiseMax(std::max(least, std::min(resolved, highest)));
  matrix.add_ridge(changed_ - ridges);
  follow_ridge(first_indices(points.rows()), changed_ - ridges, matrix, experts, points);
  return true;
}

void RidgePrior::transfer(const Archive& archive, Index dimension) {
  archive.field("first", first_);
  archive.require(first_ > 0 && std::isfinite(first_), "first");
  const auto used = transfer_used(archive, dimension, [&](Index i) { return at(i) != first_; });
  Vector ridges = Vector::NullaryExpr(std::ssize(used), [&](Index j) { return at(used[j]); });
  archive.field("changed", ridges);
  archive.require((ridges.array() > 0).all() && ridges.allFinite(), "changed");
  if (archive.loading()) set(used, ridges);
}

}  // namespace varinorm
