// Eight linear experts on one preconditioner, in standardised coordinates. A batch ends wherever
// something other than a round is due: a snapshot for the judge, or a review of the ridge.
#pragma once

#include <memory>

#include "varinorm/ensemble/ridge_prior.h"
#include "varinorm/features/coordinate_change.h"

namespace varinorm {

// The result of a batch fit, from which an ensemble goes on.
struct Solution {
  std::vector<Index> coordinates;  // those that were fitted, from the constant's on
  Matrix points;                   // a row for each of them, and a column for each output
  Matrix normals;                  // likewise, of a constraint that holds the points; or empty
  Curvature curvature;             // on them alone, the ridges included
  Vector ridges;
  FitSummary summary;
};

class Ensemble {
 public:
  Ensemble(Experts experts, std::unique_ptr<Preconditioner> matrix, RidgePrior ridge,
           Index dimension);

  Index dimension() const { return dimension_; }
  const Experts& experts() const { return experts_; }
  const Preconditioner& matrix() const { return *matrix_; }
  // After `start_at`, M waits until it is needed. Whoever reads it calls this first.
  void settle();

  Vector leverages(const Batch& rows) {
    settle();
    return matrix_->leverages(rows);
  }

  // Returns the most rows that the next batch may have.
  Index begin_batch(bool shuffled);
  void learn(Batch& batch);
  void rescale(const UnitChanges& changes);

  double coordinate(const Blend& blend, Index i, Index output) const {
    return (simd::line(&stored_(i, output * kExperts)) * blend.weights).sum();
  }
  // With the offset in its intercept, whose coordinate is `constant` in every row.
  Vector point(const Blend& blend, Index output, double constant) const;

  void restart(double row_squares, Index often);
  void start_at(Solution solution);  // after a restart
  void grow(Index dimension, Index outputs);
  // Carries on from an ensemble whose form has become too narrow.
  void take_over(Ensemble& narrow, Index often);
  void permute(std::span<const Index> coordinates, Index often);
  // Refuses if the two clearly disagree and the result would not be exact. It is then spoiled.
  void merge(Ensemble& other, const CoordinateChange& change);
  void transfer(const Archive& archive);

 private:
  auto points() { return stored_.topRows(dimension_); }
  void assign_matrix(Curvature curvature, std::span<const Index> coordinates);
  void review_ridge();
  void restart_bettor();
  void end_period();

  Experts experts_;
  std::unique_ptr<Preconditioner> matrix_;
  RidgePrior ridge_;
  Index dimension_ = 0;
  Matrix stored_;  // the points, and spare rows
  bool untouched_ = true;
  std::optional<Solution> unsettled_;
};

}  // namespace varinorm
