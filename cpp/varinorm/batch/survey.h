// The second pass: each column's spread, how often it is sighted, and whether it has outliers.
//
// Centres are the sample's medians, and only keep sparse rows sparse. A unit depends on no order:
//
//   unit^2 = 2 variance / min(twice the share of the rows in which the column is sighted, 1)^(3/4).
//
// So a measurement has about its standard deviation, and a rare indicator not much less than 1.
#pragma once

#include "varinorm/batch/sample.h"
#include "varinorm/batch/scaling.h"
#include "varinorm/features/column.h"

namespace varinorm {

struct Moments {
  void merge(const Moments& other);
  void transfer(const Archive& archive);

  // For each column and the target: its sightings, the weighted sums of its scaled deviations and
  // of their squares, its two largest deviations, and its outliers.
  Eigen::ArrayXd sightings, sums, squares, largest, second, outliers;
  Vector class_weights, class_rows;
  double weight = 0;
  Index skipped = 0;
};

struct SurveyRequest {
  static constexpr Index kKind = 1;
  using Sums = Moments;

  Costs costs() const { return {300, 40, 600.0 * static_cast<double>(scaling->features())}; }
  Moments empty_sums() const;
  void add(Moments& moments, const Stretch& stretch) const;
  void transfer(const Archive& archive);

  std::shared_ptr<Scaling> scaling = std::make_shared<Scaling>();
  Index classes = 0;
};

struct Survey {
  Survey(Shards& shards, const Sample& sample, bool centred);

  Scaling scaling;              // whose weights have a mean of 1
  std::vector<Column> columns;  // and the targets, for a model that goes on
  Matrix column_moments;        // the mean deviation of each feature, and its mean square
  Eigen::ArrayXd sightings;
  Vector class_weights, class_rows;
  Index rows = 0, skipped = 0;
  double row_squares = 1;
  Vector mean_targets;  // in those units
};

}  // namespace varinorm
