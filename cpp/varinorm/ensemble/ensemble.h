// Eight linear experts on one preconditioner, in standardised coordinates. A batch ends wherever
// something other than a round is due: a snapshot for the judge, or a review of the ridge.
#pragma once

#include <memory>

#include "varinorm/ensemble/ridge_prior.h"
#include "varinorm/features/coordinate_change.h"

namespace varinorm {

class Ensemble {
 public:
  Ensemble(Experts experts, std::unique_ptr<Preconditioner> matrix, RidgePrior ridge,
           Index dimension);

  Index dimension() const { return dimension_; }
  const Experts& experts() const { return experts_; }
  const Preconditioner& matrix() const { return *matrix_; }

  // Returns the most rows that the next batch may have.
  Index begin_batch(bool shuffled);
  void learn(Batch& batch);
  void rescale(const UnitChanges& changes);

  double coordinate(const Blend& blend, Index i, Index output) const {
    return (simd::line(&stored_(i, output * kExperts)) * blend.weights).sum();
  }
  // With the offset in its intercept, whose coordinate is `constant` in every row.
  Vector point(const Blend& blend, Index output, double constant) const;

  void restart(double row_squares);
  void grow(Index dimension, Index outputs);
  // Carries on from an ensemble whose form has become too narrow. M keeps only its diagonal.
  void take_over(const Ensemble& narrow);
  // `other` has the same form.
  void merge(const Ensemble& other, const CoordinateChange& change);
  void transfer(const Archive& archive);

 private:
  auto points() { return stored_.topRows(dimension_); }
  void review_ridge();
  void restart_bettor();
  void end_period();

  Experts experts_;
  std::unique_ptr<Preconditioner> matrix_;
  RidgePrior ridge_;
  Index dimension_ = 0;
  Matrix stored_;  // the points, and spare rows
  bool untouched_ = true;
};

}  // namespace varinorm
