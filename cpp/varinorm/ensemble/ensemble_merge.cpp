// Merging two ensembles, weighted by their matrices.
#include "varinorm/ensemble/ensemble.h"

namespace varinorm {

// Each point is taken as the minimum of a quadratic with Hessian M, whose prior is centred on 0.
// The merged point minimises their sum with one prior P taken out:
//
//   (M_own + M_other - P) (merged - own) = M_other (other - own) + P own.
//
// On the squared loss lane 0 is recursive least squares, for which this is exact and P is the
// other's. Elsewhere P is the weaker one, in case a rare column has a poor unit.
void Ensemble::merge(const Ensemble& other, const CoordinateChange& change) {
  const Index outputs = experts_.outputs();
  const bool exact = experts_.family().squared() && matrix_->exact();

  Vector diagonal;
  Matrix rows = other.matrix_->root(diagonal);
  change.apply_to_rows(rows);
  rows *= std::sqrt(change.weight_ratio);
  const Vector squares = Vector::NullaryExpr(dimension_, [&](Index i) {
    return other.matrix_->in_use(i) * change.weight_ratio * change.ratios[i] * change.ratios[i];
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
  matrix_->add_rows(rows);
  matrix_->add_ridge(diagonal - dropped_prior);

  double added_squares = change.weight_ratio * change.target_ratio * change.target_ratio *
                         other.experts_.residual_squares;
  Vector move(dimension_);
  for (Index k = 0; k < outputs; ++k) {
    const Vector own = point(own_blend, k, change.constant);
    const Vector gap =
        change.point(other.point(other_blend, k, change.constant / change.ratios[0])) - own;
    const Vector towards_other = rows.transpose() * (rows * gap) + diagonal.cwiseProduct(gap);
    const Vector pull = towards_other + dropped_prior.cwiseProduct(own);
    matrix_->solve(pull, move);
    added_squares += towards_other.dot(gap) - dropped_prior.dot(own.cwiseAbs2()) - pull.dot(move);
    points().middleCols<kExperts>(k * kExperts) =
        (own + move) * stepping_lanes().matrix().transpose();
  }
  experts_.residual_squares = std::max(experts_.residual_squares + added_squares, 0.0);
  experts_.merge(other.experts_);
  restart_bettor();
  end_period();
  // For classes, the shards' quadratics are too rough a guide to the ridge.
  if (experts_.rounds() > dimension_ && !experts_.family().classifies()) review_ridge();
}

}  // namespace varinorm
