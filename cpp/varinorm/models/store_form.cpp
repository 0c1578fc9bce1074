#include "varinorm/models/store_form.h"

#include <utility>

#include "varinorm/linalg/product.h"

namespace varinorm {

using simd::line;

// How much of the floor still pulls the experts with larger gains towards 0. The plain Newton step,
// which mostly serves two classes, feels all of it.
constexpr double kLightShare = 0.15;

StoreForm::StoreForm(const Scaler& scaler, const Loss& loss, Index outputs,
                     std::unique_ptr<RowStore> store, bool sketched)
    : MixtureForm(scaler, loss, outputs), store_(std::move(store)), sketched_(sketched) {
  theta_.setZero(sketched ? dimension_ : 0, outputs);
  floors_.setConstant(dimension_, scaler.floor());
}

void StoreForm::learn(Batch& batch) {
  untouched_ = false;
  if (scores_.rows() < batch.count() || scores_.cols() != stored_.cols()) {
    scores_.resize(batch.count(), stored_.cols());
    steps_.resize(batch.count(), stored_.cols());
    slopes_.resize(batch.count(), outputs());
  }
  for (Index done = 0; done < batch.count();) done += learn_block(batch, done);
}

Index StoreForm::learn_block(Batch& batch, Index first) {
  const Index opened = store_->open(batch.dense.middleRows(first, batch.count() - first));
  const auto rows = batch.dense.middleRows(first, opened);
  const Index width = stored_.cols();
  scores_.topRows(opened).setZero();
  if (opened == 1) {
    add_rows(scores_.row(0).transpose(), stored(), rows.row(0).transpose());
  } else {
    add_product(scores_.topRows(opened), rows, stored());
  }

  Index count = 0;
  for (bool more = true; more; ++count) {
    double curvature;
    play(batch.examples[first + count], count, &batch.predictions(first + count, 0), curvature);
    const auto coupling = store_->coupling();
    for (Index k = 0; k < width; k += kSeats) {
      const Lanes step = line(&steps_(count, k));
      double* later = &scores_(count, k);
      for (Index s = 0; s < coupling.size(); ++s) line(later += width) += coupling[s] * step;
    }
    more = store_->absorb(curvature) && !committee_.bettor_must_restart();
  }

  const MatrixView directions = store_->close(count);
  if (count == 1) {
    for (Index i = 0; i < dimension_; ++i) {
      for (Index k = 0; k < width; k += kSeats) {
        line(&stored_(i, k)) += directions(0, i) * line(&steps_(0, k));
      }
    }
  } else {
    add_product(stored(), directions.transpose(), steps_.topRows(count));
  }
  if (sketched_) add_product(theta_, rows.topRows(count).transpose(), slopes_.topRows(count));
  if (store_->reshaped()) solve_leaders();
  if (committee_.bettor_must_restart()) restart_bettor();
  return count;
}

// With v = x' M^-1 theta, adding r x to theta and c x x' to M moves the leader by
// (r - c v) / (1 + c x'p) times p.
void StoreForm::play(const Example& example, Index t, double* prediction, double& curvature) {
  const double dual = store_->dual();
  curvature =
      committee_.play(&scores_(t, 0), Lanes::Constant(dual), example, prediction, &steps_(t, 0));
  const double shrink = 1 / (1 + curvature * dual);
  for (Index k = 0; k < outputs(); ++k) {
    const Index seat = k * kSeats + Committee::kBettor;
    const double slope = slopes_(t, k) = steps_(t, seat), score = scores_(t, seat);
    steps_(t, seat) = (slope - curvature * score) * shrink;
    committee_.theta_dual_squared() +=
        (slope * (2 * score + slope * dual) - curvature * score * score) * shrink;
  }
}

void StoreForm::solve_leaders() {
  Vector leader(dimension_);
  committee_.theta_dual_squared() = 0;
  for (Index k = 0; k < outputs(); ++k) {
    const Vector theta = theta_.col(k);
    store_->solve(theta, leader);
    stored().col(k * kSeats + Committee::kBettor) = leader;
    committee_.theta_dual_squared() += theta.dot(leader);
  }
}

void StoreForm::restart_bettor() {
  MixtureForm::restart_bettor();
  theta_.setZero();
}

void StoreForm::refresh_theta() {
  MixtureForm::refresh_theta();
  Vector theta(dimension_);
  for (Index k = 0; sketched_ && k < outputs(); ++k) {
    store_->multiply(stored().col(k * kSeats + Committee::kBettor), theta);
    theta_.col(k) = theta;
  }
}

void StoreForm::restart() {
  MixtureForm::restart();
  store_->reset(scaler_.floor());
  theta_.setZero();
  floors_.setConstant(scaler_.floor());
}

void StoreForm::grow(Index outputs) {
  store_->grow(scaler_.features() + 1, scaler_.floor());
  MixtureForm::grow(outputs);
  theta_ = with_outputs(theta_, 1, outputs);
  if (sketched_) theta_.conservativeResizeLike(Matrix::Zero(dimension_, outputs));
  floors_.conservativeResizeLike(Vector::Constant(dimension_, scaler_.floor()));
}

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
  const bool exact = loss().squared() && !sketched_;
  const double share = exact || (loss().classifies() && outputs() == 1) ? 1 : kLightShare;
  const auto point_of = [&](StoreForm& model, Index k) {
    return exact ? Vector(model.stored().col(0)) : model.point(k);
  };
  const double own_prior = share * scaler_.floor();
  const Vector other_prior = share * other.scaler_.floor() * squares;
  Vector dropped_prior = exact ? other_prior : other_prior.cwiseMin(own_prior).eval();
  Vector not_hessian = other.floors_.cwiseProduct(squares) - other_prior;
  // About another centre the intercept's floor is not diagonal, so it counts as data.
  dropped_prior[0] = not_hessian[0] = 0;

  std::vector<Vector> points, pulls;
  for (Index k = 0; k < outputs(); ++k) {
    const Vector& own = points.emplace_back(point_of(*this, k));
    const Vector gap = change.point(point_of(other, k)) - own;
    pulls.push_back(rows.transpose() * (rows * gap) + (diagonal - not_hessian).cwiseProduct(gap) +
                    dropped_prior.cwiseProduct(own));
  }
  append(rows);
  if (diagonal.any()) store_->raise_diagonal(diagonal);
  floors_ += not_hessian + dropped_prior;
  for (Index k = 0; k < outputs(); ++k) {
    points[k] += solve_with_floor(pulls[k], share);
    seat_all_at(points[k], k);
  }
  if (exact) {  // the other seats get the same solution under a lighter floor
    const Vector relief = (1 - kLightShare) * scaler_.floor() * points[0];
    seat_all_at(points[0] + solve_with_floor(relief, kLightShare), 0);
    stored().col(0) = points[0];
  }
  committee_.merge(other.committee_, change);
  restart_bettor();
}

void StoreForm::append(const MatrixView& rows) {
  for (Index done = 0; done < rows.rows();) {
    store_->open(rows.bottomRows(rows.rows() - done));
    while (store_->absorb(1)) continue;
    done += store_->close().rows();
  }
}

// Conjugate gradients on M - floors + share * floor, preconditioned by M.
Vector StoreForm::solve_with_floor(const VectorView& b, double share) const {
  constexpr int kMostIterations = 200;
  const Vector surplus = floors_.array() - share * scaler_.floor();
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

void StoreForm::transfer_matrix(const Archive& archive, std::span<const Index>) {
  store_->transfer(archive);
  archive.field("floors", floors_);
  if (sketched_) archive.block("theta", theta_);
}

}  // namespace varinorm
