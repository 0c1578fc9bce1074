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
  restart(1, 0);
}

Index Ensemble::begin_batch(bool shuffled) {
  settle();
  const Index rounds = experts_.rounds();
  Index end = RidgePrior::next_review(rounds);
  if (shuffled || !experts_.has_judge()) {
    end_period();
  } else {
    if (rounds >= experts_.judged_until()) {
      matrix_->snapshot(points());
      experts_.begin_period(matrix_->whole_block());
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
  const Index review = RidgePrior::next_review(experts_.rounds());
  for (Index done = 0; done < batch.count();) {
    done += matrix_->learn(batch, done, experts_, points());
    if (experts_.bettor_must_restart()) restart_bettor();
  }
  if (matrix_->regroup()) {
    restart_bettor();
    end_period();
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
  const auto used = matrix_->used();
  for (Index k = kBettor; k < stored_.cols(); k += kExperts) {
    if (used.empty()) points().col(k).setZero();
    for (const Index i : used) stored_(i, k) = 0;
  }
  experts_.restart_bettor();
  matrix_->leaders_replaced(points());
}

// Dividing the weights by r^2 is dividing the rows and their scores by r.
void Ensemble::rescale(const UnitChanges& changes) {
  settle();
  if (!changes.columns.empty()) ridge_.follow_units(changes.columns, *matrix_, experts_, points());
  if ((changes.targets == 1).all() && changes.weight == 1) return;
  const double root = std::min(std::sqrt(changes.weight), UnitChange::kForget);
  std::vector<UnitChange> all;
  for (Index i = 0; root > 1 && i < dimension_; ++i) {
    if (matrix_->in_use(i)) all.push_back({i, root});
  }
  if (!all.empty()) ridge_.follow_units(all, *matrix_, experts_, points());
  const Eigen::ArrayXd ratios = changes.output_ratios(experts_.outputs());
  for (Index k = 0; k < ratios.size(); ++k)
    points().middleCols<kExperts>(k * kExperts) /= root * ratios[k];
  experts_.rescale(ratios, root * root);
  restart_bettor();
  end_period();
}

Vector Ensemble::point(const Blend& blend, Index output, double constant) const {
  Vector point =
      stored_.topRows(dimension_).middleCols<kExperts>(output * kExperts) * blend.weights.matrix();
  if (constant != 0) point[0] += blend.offsets[output] / constant;
  return point;
}

void Ensemble::restart(double row_squares, Index often) {
  unsettled_.reset();
  const bool touched = !std::exchange(untouched_, true);
  for (Index i = 0; touched && i < dimension_; ++i) {
    if (matrix_->in_use(i)) stored_.row(i).setZero();
  }
  experts_.restart(row_squares);
  ridge_.restart(row_squares, experts_.family());
  matrix_->reset(ridge_.first(), often);
  end_period();
}

void Ensemble::start_at(Solution solution) {
  untouched_ = false;
  for (Index j = 0; j < solution.points.rows(); ++j) {
    for (Index k = 0; k < solution.points.cols(); ++k) {
      simd::line(&stored_(solution.coordinates[j], k * kExperts)) =
          solution.points(j, k) * stepping_lanes();
    }
  }
  // Outside a block, M's diagonal has the first ridge.
  const auto& members = solution.curvature.members;
  std::vector<Index> in_block;
  for (const Index j : members) in_block.push_back(solution.coordinates[j]);
  if (matrix_->layout() != Layout::kDiagonal) ridge_.set(in_block, solution.ridges(members));
  experts_.resume(solution.summary);
  unsettled_ = std::move(solution);
  if (matrix_->sparse()) settle();  // whose shape depends on it
}

void Ensemble::settle() {
  if (!unsettled_) return;
  Solution solution = *std::exchange(unsettled_, std::nullopt);
  assign_matrix(std::move(solution.curvature), solution.coordinates);
  if (solution.normals.size() == 0) return;
  // The experts stay free, at the point whose projection is the solution.
  Matrix forces(solution.normals.rows(), stored_.cols());
  for (Index k = 0; k < solution.normals.cols(); ++k)
    forces.middleCols<kExperts>(k * kExperts) =
        -solution.normals.col(k) * stepping_lanes().matrix().transpose();
  matrix_->subtract_solved(solution.coordinates, forces, points());
}

// The curvature covers only these coordinates.
void Ensemble::assign_matrix(Curvature curvature, std::span<const Index> coordinates) {
  Vector diagonal = Vector::Constant(dimension_, ridge_.first());
  diagonal(coordinates) = curvature.diagonal;
  curvature.diagonal = std::move(diagonal);
  for (Index& member : curvature.members) member = coordinates[member];
  matrix_->assign(curvature);
}

void Ensemble::grow(Index dimension, Index outputs) {
  settle();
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

void Ensemble::take_over(Ensemble& narrow, Index often) {
  narrow.settle();
  untouched_ = false;
  experts_ = narrow.experts_;
  ridge_ = narrow.ridge_;
  matrix_->reset(ridge_.first(), often);
  stored_.topRows(narrow.dimension_) = narrow.stored_.topRows(narrow.dimension_);
  assign_matrix(narrow.matrix_->curvature(), first_indices(narrow.dimension_));
  restart_bettor();
  end_period();
}

void Ensemble::permute(std::span<const Index> coordinates, Index often) {
  settle();
  stored_(coordinates, Eigen::placeholders::all) = Matrix(points());
  ridge_.set(coordinates, ridge_.all(dimension_));
  Curvature curvature = matrix_->curvature();
  matrix_->reset(ridge_.first(), often);
  assign_matrix(std::move(curvature), coordinates);
  restart_bettor();
  end_period();
}

// An ensemble that is to be loaded has just been restarted.
void Ensemble::transfer(const Archive& archive) {
  settle();
  experts_.transfer(archive.section("experts"));
  ridge_.transfer(archive.section("ridge"), dimension_);
  if (archive.loading()) {
    untouched_ = false;
    matrix_->reset(ridge_.first(), 0);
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
