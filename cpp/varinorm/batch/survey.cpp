#include "varinorm/batch/survey.h"

#include <utility>

#include "varinorm/features/standardizer.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {
namespace {

using simd::kLine;
using simd::Line;
using simd::line;

constexpr Index kBlockCells = 1 << 14;
constexpr double kRarityPower = 0.75;

void count_cell(Moments& moments, Index i, double deviation, double inverse, double weight) {
  const double size = std::abs(deviation), z = deviation * inverse;
  moments.sightings[i] += size > 0;
  moments.sums[i] += weight * z;
  moments.squares[i] += weight * z * z;
  moments.second[i] = std::max(moments.second[i], std::min(moments.largest[i], size));
  moments.largest[i] = std::max(moments.largest[i], size);
}

// The same for a block of dense rows, eight columns at a time.
void count_block(Moments& moments, const MatrixView& block, const Vector& weights,
                 const Vector& centres, const Vector& inverses) {
  for (Index i = 0; i < block.cols(); i += kLine) {
    const Line centre = line(&centres[i]), inverse = line(&inverses[i]);
    Line sightings = Line::Zero(), sums = sightings, squares = sightings;
    Line largest = line(&moments.largest[i]), second = line(&moments.second[i]);
    for (Index t = 0; t < block.rows(); ++t) {
      const Line deviation = line(&block.coeffRef(t, i)) - centre, size = deviation.abs();
      const Line z = deviation * inverse, weighted = weights[t] * z;
      sightings += (size * 0x1p1000).min(1.0);  // 1 unless it is 0 or a tie, with no comparison
      sums += weighted;
      squares += weighted * z;
      second = second.max(largest.min(size));
      largest = largest.max(size);
    }
    line(&moments.sightings[i]) += sightings;
    line(&moments.sums[i]) += sums;
    line(&moments.squares[i]) += squares;
    line(&moments.largest[i]) = largest;
    line(&moments.second[i]) = second;
  }
}

bool only_ties(const Column& column, double size) {
  return column.is_tie(size) || column.is_tie(-size);
}

// The rules are a stream's, with the whole column in view. Returns whether any row is affected.
bool set_bounds(Scaling& scaling, std::vector<Column>& columns, const Moments& moments,
                Index judged) {
  bool any = false;
  for (Index i = 0; i < judged; ++i) {
    if (moments.sightings[i] == 0) continue;
    Column& column = columns[i];
    const double largest = moments.largest[i];
    const double second = only_ties(column, moments.second[i]) ? 0 : moments.second[i];
    if (column.sightings < 3) {  // too few in the sample to judge by
      const bool judges = second > 0 && second <= Column::kMostFirstSighting;
      column.reach = judges ? second : 0;
      column.sightings = judges;
    }
    const bool lone = i < scaling.features() && moments.sightings[i] > Column::kFirstSightings &&
                      second > 0 && exceeds(largest, Column::kFar * second) &&
                      uses(Heuristic::far_rows);
    if (!lone && !column.is_outlier(largest)) continue;
    if (!std::exchange(any, true))
      scaling.outlying = scaling.far = Vector::Constant(scaling.centres.size(), INFINITY);
    scaling.outlying[i] = column.outlier_bound();
    scaling.far[i] = std::min(scaling.outlying[i], lone ? Column::kFar * second : INFINITY);
  }
  return any;
}

// Values that keep coming get in, as they would once a stream's alarm had settled.
bool admit_recurring(Scaling& scaling, std::vector<Column>& columns, const Moments& moments) {
  bool any = false;
  for (Index i = 0; i < scaling.outlying.size(); ++i) {
    if (moments.outliers[i] < 2) continue;
    columns[i].settle_alarm((moments.outliers[i] - 1) /
                            (moments.outliers[i] + moments.sightings[i]));
    if (scaling.far[i] == scaling.outlying[i]) scaling.far[i] = columns[i].outlier_bound();
    scaling.outlying[i] = columns[i].outlier_bound();
    any = true;
  }
  return any;
}

}  // namespace

Moments SurveyRequest::empty_sums() const {
  const Eigen::ArrayXd zeros = Eigen::ArrayXd::Zero(round_up(scaling->centres.size(), kLine));
  return {zeros,
          zeros,
          zeros,
          zeros,
          zeros,
          scaling->far.size() > 0 ? zeros : Eigen::ArrayXd(),
          Vector::Zero(classes),
          Vector::Zero(classes)};
}

void SurveyRequest::add(Moments& moments, const Stretch& stretch) const {
  const Index features = scaling->features(),
              width = stretch.input.rows.sparse() ? 0 : moments.sums.size();
  Matrix block = Matrix::Zero(std::max<Index>(kBlockCells / (width + kLine), 4), width);
  Vector weights(block.rows()), centres = Vector::Zero(width), inverses = centres;
  if (width > 0) {
    centres.head(scaling->centres.size()) = scaling->centres;
    inverses.head(scaling->centres.size()) = scaling->inverses;
  }
  Index filled = 0;
  stretch.read_each([&](const LabelledRows& input, Index t, Index) {
    bool skipped = false;
    const double weight = scaling->weight(input, t, [&](Index i) {
      ++moments.outliers[i];
      skipped = true;
    });
    moments.skipped += skipped;
    if (skipped) return;
    moments.weight += weight;
    if (classes > 0) {
      moments.class_weights[static_cast<Index>(input.targets[t])] += weight;
      ++moments.class_rows[static_cast<Index>(input.targets[t])];
    }
    if (input.rows.sparse()) {
      const auto count = [&](Index i, double deviation) {
        count_cell(moments, i, deviation, scaling->inverses[i], weight);
      };
      scaling->for_each_deviation(input.rows, t, count);
      for (Index k = 0; k < input.width; ++k)
        count(features + k, input.targets_of(t)[k] - scaling->centres[features + k]);
      return;
    }
    input.rows.with_cells(t, [&](const auto* cells, auto stride) {
      double* __restrict out = &block(filled, 0);
      for (Index i = 0; i < features; ++i) out[i] = cells[i * stride];
    });
    for (Index k = 0; k < input.width; ++k) block(filled, features + k) = input.targets_of(t)[k];
    weights[filled++] = weight;
    if (filled == block.rows())
      count_block(moments, block.topRows(std::exchange(filled, 0)), weights, centres, inverses);
  });
  count_block(moments, block.topRows(filled), weights, centres, inverses);
}

void SurveyRequest::transfer(const Archive& archive) {
  scaling->transfer(archive.section("scaling"));
  archive.field("classes", classes);
}

void Moments::merge(const Moments& other) {
  sightings += other.sightings;
  sums += other.sums;
  squares += other.squares;
  second = second.max(other.second).max(largest.min(other.largest));
  largest = largest.max(other.largest);
  outliers += other.outliers;
  class_weights += other.class_weights;
  class_rows += other.class_rows;
  weight += other.weight;
  skipped += other.skipped;
}

void Moments::transfer(const Archive& archive) {
  Index number = 0;
  for (auto* values : {&sightings, &sums, &squares, &largest, &second, &outliers})
    transfer_resized(archive, message("columns", number++), *values);
  archive.field("class_weights", class_weights);
  archive.field("class_rows", class_rows);
  archive.field("weight", weight);
  archive.field("skipped", skipped);
}

Survey::Survey(Shards& shards, const Sample& sample, bool centred) {
  const Task& task = sample.task;
  const Index features = sample.features, judged = features + task.numbers();
  Standardizer first(features, task, centred);
  first.calibrate(sample.drawn, sample.drawn.count(), false);
  columns = first.columns_and_targets();

  SurveyRequest request{.classes = task.classes};
  Scaling& draft = *request.scaling;
  draft.targets = task.targets;
  draft.centres =
      Vector::NullaryExpr(features + task.targets, [&](Index i) { return columns[i].centre; });
  draft.inverses =
      Vector::NullaryExpr(features + task.targets, [&](Index i) { return columns[i].inverse; });
  draft.weight_unit = sample.most_weight;
  draft.list_centred();
  Moments moments = sum_over(shards, request);
  if (set_bounds(draft, columns, moments, judged)) {
    moments = sum_over(shards, request);
    if (admit_recurring(draft, columns, moments)) moments = sum_over(shards, request);
  }

  scaling = std::move(draft);
  skipped = moments.skipped;
  rows = sample.rows - skipped;
  sightings = moments.sightings.head(features);
  const double count = static_cast<double>(rows), weight = std::max(moments.weight, 1e-300);
  scaling.weight_unit *= weight / std::max(count, 1.0);
  class_weights = moments.class_weights * (count / weight);
  class_rows = moments.class_rows;
  row_squares = 0;
  column_moments.setZero(2, features);
  mean_targets.setZero(task.targets);
  for (Index i = 0; i < judged; ++i) {
    Column& column = columns[i];
    const bool sampled = column.sightings >= 3;
    const double reach =
        scaling.far.size() > 0 ? std::min(moments.largest[i], scaling.far[i]) : moments.largest[i];
    column = {.centre = column.centre};
    const double draft_inverse = std::exchange(scaling.inverses[i], 0);
    if (reach == 0 || only_ties(column, reach)) continue;
    const double mean = moments.sums[i] / weight;
    const double share =
        std::pow(std::min(2 * moments.sightings[i] / count, 1.0), kRarityPower) / 2;
    const double variance = moments.squares[i] / weight - centred * mean * mean;
    // A column that varies only in rows of next to no weight must not be magnified.
    const double unit = std::max(std::sqrt(std::max(variance, 0.0) / share) / draft_inverse,
                                 reach / Column::kOutlierRatio);
    // The sample's unit of a target is nearer its typical residual, whatever its tails.
    column.inverse = scaling.inverses[i] = i < features ? 1 / unit
                                           : !task.logarithmic()
                                               ? (sampled ? draft_inverse : 1 / unit)
                                           : centred && mean > 0 ? draft_inverse / mean
                                                                 : 1;
    column.reach = reach;
    column.sightings = moments.sightings[i] > Column::kFirstSightings
                           ? Column::kConfirmed
                           : static_cast<std::uint8_t>(std::ceil(moments.sightings[i]));
    if (i >= features) {
      mean_targets[i - features] = mean / draft_inverse * column.inverse;
      continue;
    }
    row_squares += share;
    column_moments.col(i) << mean / draft_inverse,
        moments.squares[i] / weight / draft_inverse / draft_inverse;
  }
  row_squares = std::max(row_squares, 1.0);
}

}  // namespace varinorm
