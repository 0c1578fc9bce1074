// Merging two ensembles, weighted by their matrices.
#include <stdexcept>

#include "varinorm/ensemble/ensemble.h"

namespace varinorm {
namespace {

// One model fits two sets of rows worse than their own do: by about the noise for each coefficient
// if they are alike. Heavy tails make that many times more. Beyond it, this share of the noise in
// every row is too much.
constexpr double kByChance = 20, kMostDisagreement = 0.1;

}  // namespace

// Each point is taken as the minimum of a quadratic with Hessian M, whose prior is centred on 0.
// The merged point minimises their sum with one prior P taken out:
//
//   (M_own + M_other - P) (merged - own) = M_other (other - own) + P own.
//
// On the squared loss lane 0 is recursive least squares, for which this is exact and P is the
// other's. Elsewhere P is the weaker one, in case a rare column has a poor unit.
void Ensemble::merge(Ensemble& other, const CoordinateChange& change) {
  settle();
  other.settle();
  const Index outputs = experts_.outputs();
  const bool exact = experts_.family().squared() && matrix_->layout() == Layout::kDense &&
                     other.matrix_->layout() == Layout::kDense;

  // A column whose centre moves is tied to the constant, and so belongs in the block.
  Curvature theirs = other.matrix_->curvature();
  std::vector<Index> members = theirs.members;
  for (Index i = 0; !members.empty() && i < dimension_; ++i) {
    if (change.shifts[i] != 0 && std::ranges::count(theirs.members, i) == 0) members.push_back(i);
  }
  theirs = theirs.regrouped(members);
  Vector& diagonal = theirs.diagonal;
  Matrix& rows = theirs.rows;
  change.apply_to_rows(rows, members);
  // Under a log link the curvature carries a power of the target's unit.
  const Family& family = experts_.family();
  const double power = family.logarithmic() ? 2 - family.parameters()[0] : 0;
  const double weight_ratio = change.weight_ratio * std::exp(power * change.target_shifts.mean());
  rows *= std::sqrt(weight_ratio);
  const Vector squares = Vector::NullaryExpr(dimension_, [&](Index i) {
    return other.matrix_->in_use(i) * weight_ratio * change.ratios[i] * change.ratios[i];
  });
  diagonal.array() *= squares.array();
  Vector dropped_prior = other.ridge_.all(dimension_).cwiseProduct(squares);
  if (!exact) dropped_prior = dropped_prior.cwiseMin(ridge_.all(dimension_));
  // About another centre the intercept's ridge is not diagonal, so it counts as data.
  dropped_prior[0] = 0;

  Blend own_blend{only(kNewton), Vector::Zero(outputs)}, other_blend = own_blend;
  if (!exact) {
    experts_.blend(Aim::kHorizon, own_blend);
    other.experts_.blend(Aim::kHorizon, other_blend);
  }
  untouched_ = false;
  matrix_->add({diagonal - dropped_prior, members, {}, rows});

  const double their_squares =
      weight_ratio * change.target_ratios.cwiseAbs2().mean() * other.experts_.residual_squares;
  double added_squares = 0;
  Vector move(dimension_);
  for (Index k = 0; k < outputs; ++k) {
    const Vector own = point(own_blend, k, change.constant);
    const Vector gap =
        change.point(other.point(other_blend, k, change.constant / change.ratios[0]), k) - own;
    Vector towards_other = diagonal.cwiseProduct(gap);
    towards_other(members) += rows.transpose() * (rows * gap(members));
    const Vector pull = towards_other + dropped_prior.cwiseProduct(own);
    matrix_->solve(pull, move);
    added_squares += towards_other.dot(gap) - dropped_prior.dot(own.cwiseAbs2()) - pull.dot(move);
    points().middleCols<kExperts>(k * kExperts) =
        (own + move) * stepping_lanes().matrix().transpose();
  }
  // A sketch, a diagonal or a matrix that classes share overstates some gaps.
  if (!exact && outputs == 1 && matrix_->shape().block > 0 && matrix_->shape().sketch == 0) {
    const auto rounds = static_cast<double>(experts_.rounds() + other.experts_.rounds());
    const double noise =
        experts_.family().classifies() ? 1 : (experts_.residual_squares + their_squares) / rounds;
    const auto coefficients = static_cast<double>((points().array() != 0).count() / (kExperts - 2));
    if (added_squares >
        noise * (kByChance * coefficients + kMostDisagreement * rounds) + 1e-6 * rounds)
      throw std::invalid_argument("their coefficients differ by far more than chance");
  }
  experts_.residual_squares =
      std::max(experts_.residual_squares + their_squares + added_squares, 0.0);
  experts_.merge(other.experts_);
  restart_bettor();
  end_period();
  // For classes, the shards' quadratics are too rough a guide to the ridge.
  if (!experts_.family().classifies()) review_ridge();
}

}  // namespace varinorm
