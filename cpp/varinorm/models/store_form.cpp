#include "varinorm/models/store_form.h"

#include <utility>

#include "varinorm/kernels/product.h"

namespace varinorm {

using simd::line;

StoreForm::StoreForm(const Scaler& scaler, const Loss& loss, Index outputs,
                     std::unique_ptr<RowStore> store, bool projected)
    : MixtureForm(scaler, loss, outputs),
      store_(std::move(store)),
      dense_(dynamic_cast<TriangularStore*>(store_.get())),
      projected_(projected) {
  theta_.setZero(dense_ ? 0 : dimension_, outputs);
  floors_.setConstant(dimension_, scaler.floor());
}

// A batch ends at a review, which must see the scaler as of that very row.
Index StoreForm::begin_batch() {
  return store_->rows_taken(std::min(store_->capacity(), next_review() - committee_.rounds()));
}

void StoreForm::learn(Batch& batch) {
  untouched_ = false;
  if (scores_.rows() < batch.count() || scores_.cols() != stored_.cols()) {
    scores_.resize(batch.count(), stored_.cols());
    steps_.resize(batch.count(), stored_.cols());
    slopes_.resize(batch.count(), outputs());
  }
  const Index review = next_review();
  for (Index done = 0; done < batch.count();) {
    if (const Index offered = dense_ ? batch.count() - done : rows_within_floors(batch, done)) {
      done += learn_block(batch, done, offered);
    } else {
      learn_under_higher_floors(batch, done++);
    }
  }
  if (committee_.rounds() == review) review_floors();
}

double StoreForm::restate(Index coordinate, double ratio) {
  dense_->stretch(coordinate, ratio);
  stored_.row(coordinate) *= ratio;
  return floors_[coordinate] * (1 - 1 / (ratio * ratio));
}

Index StoreForm::learn_block(Batch& batch, Index first, Index offered) {
  const Index opened = store_->open(batch.dense.middleRows(first, offered));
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
  if (!dense_) add_product(theta_, rows.topRows(count).transpose(), slopes_.topRows(count));
  if (store_->reshaped()) solve_leaders();
  if (committee_.bettor_must_restart()) restart_bettor();
  return count;
}

// With v = x' M^-1 theta, adding r x to theta and c x x' to M moves the leader by
// (r - c v) / (1 + c x'p) times p.
void StoreForm::play(const Example& example, Index t, double* prediction, double& curvature) {
  const double dual = store_->dual();
  if (example.floor) {
    curvature = example.weight;
    const Lanes rates = (only(Committee::kBettor) - 1) * (curvature / (1 + curvature * dual));
    for (Index k = 0; k < stored_.cols(); k += kSeats)
      line(&steps_(t, k)) = rates * line(&scores_(t, k));
  } else {
    curvature =
        committee_.play(&scores_(t, 0), Lanes::Constant(dual), example, prediction, &steps_(t, 0));
  }
  const double shrink = 1 / (1 + curvature * dual);
  if (curvature > 0) misfit_ += steps_(t, 0) * steps_(t, 0) / (curvature * shrink);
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
  for (Index k = 0; !dense_ && k < outputs(); ++k) {
    store_->multiply(stored().col(k * kSeats + Committee::kBettor), theta);
    theta_.col(k) = theta;
  }
}

void StoreForm::restart() {
  MixtureForm::restart();
  store_->reset(scaler_.floor());
  theta_.setZero();
  floors_.setConstant(scaler_.floor());
  misfit_ = 0;
}

void StoreForm::grow(Index outputs) {
  store_->grow(scaler_.features() + 1, scaler_.floor());
  MixtureForm::grow(outputs);
  theta_ = with_outputs(theta_, 1, outputs);
  if (!dense_) theta_.conservativeResizeLike(Matrix::Zero(dimension_, outputs));
  floors_.conservativeResizeLike(Vector::Constant(dimension_, scaler_.floor()));
}

void StoreForm::transfer_matrix(const Archive& archive, std::span<const Index>) {
  store_->transfer(archive);
  archive.field("floors", floors_);
  archive.require((floors_.array() > 0).all() && floors_.allFinite(), "floors");
  archive.field("misfit", misfit_);
  if (!dense_) archive.block("theta", theta_);
}

}  // namespace varinorm
