// Merging two models, weighted by their matrices.
#include <utility>

#include "varinorm/models/store_form.h"

namespace varinorm {

// How much of the floor still pulls the experts with larger gains towards 0. The plain Newton step,
// which mostly serves two classes, feels all of it.
constexpr double kLightShare = 0.15;

// Each point is the minimum of a quadratic with Hessian H = data + share * floor, whose
// prior is centred on 0. The merged point minimises their sum with one prior P taken out:
//
//   (H_own + H_other - P) (merged - own) = H_other (other - own) + P own.
//
// On the squared loss seat 0 is recursive least squares, for which this is exact and P is the
// other's. Elsewhere P is the weaker one, in case a rare column has a poor unit.
void StoreForm::merge(Form& form, const CoordinateChange& change) {
  auto& other = static_cast<StoreForm&>(form);
  Vector diagonal;
  Matrix rows = other.store_->root(diagonal);
  change.apply_to_rows(rows);
  rows *= std::sqrt(change.weight_ratio);
  const Vector squares = change.weight_ratio * change.ratios.cwiseAbs2();
  diagonal.array() *= squares.array();
  const bool exact = loss().squared() && dense_;
  const double share = exact || (loss().classifies() && outputs() == 1) ? 1 : kLightShare;
  const auto point_of = [&](StoreForm& model, Index k) {
    return exact ? Vector(model.stored().col(0)) : model.point(k);
  };
  const Vector other_floors = other.floors_.cwiseProduct(squares);
  Vector dropped_prior = share * (exact ? other_floors : other_floors.cwiseMin(floors_).eval());
  Vector not_hessian = (1 - share) * other_floors;
  // About another centre the intercept's floor is not diagonal, so it counts as data.
  dropped_prior[0] = not_hessian[0] = 0;

  misfit_ += change.weight_ratio * change.target_ratio * change.target_ratio * other.misfit_;
  std::vector<Vector> points, pulls;
  for (Index k = 0; k < outputs(); ++k) {
    const Vector& own = points.emplace_back(point_of(*this, k));
    const Vector gap = change.point(point_of(other, k)) - own;
    const Vector towards_other =
        rows.transpose() * (rows * gap) + (diagonal - not_hessian).cwiseProduct(gap);
    pulls.push_back(towards_other + dropped_prior.cwiseProduct(own));
    misfit_ += towards_other.dot(gap) - dropped_prior.dot(own.cwiseAbs2());
  }
  append(rows);
  store_->add_to_diagonal(diagonal - not_hessian - dropped_prior);

  // Seat 0 gets the solution under the whole floor, and the others under a lighter one.
  for (Index k = 0; k < outputs(); ++k) {
    const Vector move = solve_with_floor(pulls[k], share);
    misfit_ -= pulls[k].dot(move);
    const Vector merged = points[k] + move, held = floors_.cwiseProduct(merged);
    seat_all_at(
        exact ? Vector(merged + solve_with_floor((1 - kLightShare) * held, kLightShare)) : merged,
        k);
    stored().col(k * kSeats) = merged - (1 - share) * solved(held);
  }
  misfit_ = std::max(misfit_, 0.0);
  committee_.merge(other.committee_, change);
  restart_bettor();
  // For classes, the shards' quadratics are too rough a guide to the floors.
  if (committee_.rounds() > dimension_ && !loss().classifies()) review_floors();
}

void StoreForm::append(const MatrixView& rows) {
  for (Index done = 0; done < rows.rows();) {
    store_->open(rows.bottomRows(rows.rows() - done));
    while (store_->absorb(1)) continue;
    done += store_->close().rows();
  }
}

// Conjugate gradients on M less (1 - share) of its floors, preconditioned by M.
Vector StoreForm::solve_with_floor(const VectorView& b, double share) const {
  constexpr int kMostIterations = 200;
  const Vector surplus = (1 - share) * floors_;
  Vector solution = Vector::Zero(dimension_), residual = b, search(dimension_);
  Vector image(dimension_), preconditioned(dimension_);
  store_->solve(residual, search);
  double size = residual.dot(search);
  const double enough = 1e-16 * size;
  for (int i = 0; i < kMostIterations && size > enough; ++i) {
    store_->multiply(search, image);
    image -= surplus.cwiseProduct(search);
    const double energy = search.dot(image);
    if (!(energy > 0)) break;
    solution += size / energy * search;
    residual -= size / energy * image;
    store_->solve(residual, preconditioned);
    const double previous = std::exchange(size, residual.dot(preconditioned));
    search = preconditioned + size / previous * search;
  }
  return solution;
}

}  // namespace varinorm
