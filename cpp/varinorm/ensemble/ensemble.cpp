#include "varinorm/ensemble/ensemble.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"

namespace varinorm {

Ensemble::Ensemble(Experts experts, std::unique_ptr<Preconditioner> matrix, RidgePrior ridge,
                   Index dimension)
    : experts_(std::move(experts)),
      matrix_(std::move(matrix)),
      ridge_(std::move(ridge)),
      stored_(0, experts_.outputs() * kExperts) {
  grow(dimension, experts_.outputs());
  restart(1);
}

Index Ensemble::begin_batch(bool shuffled) {
  const Index rounds = experts_.rounds();
  Index end = RidgePrior::next_review(rounds, dimension_);
  if (shuffled || !experts_.has_judge()) {
    end_period();
  } else {
    if (rounds >= experts_.judged_until()) {
      experts_.begin_period(matrix_->whole_block());
      matrix_->snapshot(points());
    }
    end = std::min(end, experts_.judged_until());
  }
  return matrix_->block_rows(end - rounds);
}

void Ensemble::end_period() {
  experts_.end_period();
  matrix_->snapshot(stored_.topRows(0));
}

void Ensemble::learn(Batch& batch) {
  untouched_ = false;
  const Index review = RidgePrior::next_review(experts_.rounds(), dimension_);
  for (Index done = 0; done < batch.count();) {
    done += matrix_->learn(batch, done, experts_, points());
    if (experts_.bettor_must_restart()) restart_bettor();
  }
  if (experts_.rounds() == review) review_ridge();
  if (batch.examples[0].shuffled) experts_.adopt_next_row_weights();
}

void Ensemble::review_ridge() {
  const double before = experts_.residual_squares;
  if (!ridge_.review(*matrix_, experts_, points())) return;
  restart_bettor();  // its norms must only grow
  // Regrets from the time of a far larger loss would hold the weights for good.
  if (experts_.residual_squares < before && uses(Heuristic::fading))
    experts_.scale_regrets(experts_.residual_squares / before);
}

void Ensemble::restart_bettor() {
  for (Index k = kBettor; k < stored_.cols(); k += kExperts) points().col(k).setZero();
  experts_.restart_bettor();
  matrix_->leaders_replaced(points());
}

// Dividing the weights by r^2 is dividing the rows and their scores by r.
void Ensemble::rescale(const UnitChanges& changes) {
  if (!changes.columns.empty()) ridge_.follow_units(changes.columns, *matrix_, experts_, points());
  if (changes.target == 1 && changes.weight == 1) return;
  const double root = std::min(std::sqrt(changes.weight), UnitChange::kForget);
  std::vector<UnitChange> all;
  for (Index i = 0; root > 1 && i < dimension_; ++i) {
    if (matrix_->in_use(i)) all.push_back({i, root});
  }
  if (!all.empty()) ridge_.follow_units(all, *matrix_, experts_, points());
  points() /= root * changes.target;
  experts_.rescale(changes.target, root * root);
  restart_bettor();
  end_period();
}

Vector Ensemble::point(const Blend& blend, Index output, double constant) const {
  Vector point =
      stored_.topRows(dimension_).middleCols<kExperts>(output * kExperts) * blend.weights.matrix();
  if (constant != 0) point[0] += blend.offsets[output] / constant;
  return point;
}

void Ensemble::restart(double row_squares) {
  experts_.restart(row_squares);
  ridge_.restart(row_squares, experts_.family());
  matrix_->reset(ridge_.first());
  if (!std::exchange(untouched_, true)) points().setZero();
  end_period();
}

void Ensemble::grow(Index dimension, Index outputs) {
  if (outputs != experts_.outputs()) end_period();
  matrix_->grow(dimension, outputs, ridge_.first());
  const Index old_dimension = std::exchange(dimension_, dimension);
  if (dimension > stored_.rows()) {
    // Spare rows cost nothing until they are touched.
    Matrix grown = large_matrix(dimension + dimension / 4, stored_.cols());
    grown.topRows(old_dimension) = stored_.topRows(old_dimension);
    stored_ = std::move(grown);
  }
  stored_.middleRows(old_dimension, dimension - old_dimension).setZero();
  if (outputs != experts_.outputs()) stored_ = with_outputs(points(), kExperts, outputs);
  experts_.grow(outputs);
}

void Ensemble::take_over(const Ensemble& narrow) {
  untouched_ = false;
  experts_ = narrow.experts_;
  end_period();
  stored_.topRows(narrow.dimension_) = narrow.stored_.topRows(narrow.dimension_);
  Vector diagonal;
  const Matrix rows = narrow.matrix_->root(diagonal);
  diagonal += rows.colwise().squaredNorm().transpose() - narrow.ridge_.all(narrow.dimension_);
  diagonal.conservativeResizeLike(Vector::Zero(dimension_));
  matrix_->add_ridge(
      diagonal.cwiseMax(std::numeric_limits<double>::min())
          .cwiseProduct((points().array() != 0).rowwise().any().cast<double>().matrix()));
  matrix_->leaders_replaced(points());
  experts_.theta_dual_squared = 0;
  for (Index k = kBettor; k < stored_.cols(); k += kExperts)
    experts_.theta_dual_squared += matrix_->squared(points().col(k));
}

// An ensemble that is to be loaded has just been restarted.
void Ensemble::transfer(const Archive& archive) {
  experts_.transfer(archive.section("experts"));
  ridge_.transfer(archive.section("ridge"), dimension_);
  if (archive.loading()) {
    untouched_ = false;
    matrix_->reset(ridge_.first());
    if (experts_.rounds() < experts_.judged_until()) matrix_->snapshot(points());
  } else if (experts_.rounds() >= experts_.judged_until()) {
    end_period();
  }
  const auto used = transfer_used(archive, dimension_, [&](Index i) { return matrix_->in_use(i); });
  MatrixSpan saved = archive.slot("points", std::ssize(used), stored_.cols());
  for (Index i = 0; i < saved.rows(); ++i) {
    if (archive.loading()) {
      stored_.row(used[i]) = saved.row(i);
    } else {
      saved.row(i) = stored_.row(used[i]);
    }
  }
  matrix_->transfer(archive.section("matrix"), used);
}

}  // namespace varinorm
