// The map from the user's rows to the coordinates in which a model learns:
//
//   z_0 = constant,   z_{i+1} = (x_i - centre_i) / unit_i,
//
// and likewise for a regression's targets and, about 0, for the sample weight. Centres are medians
// of the first rows, so a sparse row stays sparse. A row goes through
//
//   centre -> screen -> observe -> transform.
//
// Under a log link a target is only divided, by its first mean, so that scores start near 0.
//
// Observing never alters a unit in use. It marks it as due, and `change_units` then alters all
// those at once and says how, so that whoever has learned from the rows can follow.
#pragma once

#include <array>
#include <optional>

#include "varinorm/base/archive.h"
#include "varinorm/features/batch.h"
#include "varinorm/features/column.h"
#include "varinorm/features/coordinate_change.h"
#include "varinorm/features/deviations.h"
#include "varinorm/features/kept_rows.h"

namespace varinorm {

// A row less the centres: all of it in `dense`, or else its non-zero entries by column.
struct Deviations {
  bool sparse = false;
  Vector dense;
  std::vector<Entry> entries;
  std::vector<Entry> novelties;  // those that are not calm
};

class Standardizer {
 public:
  Standardizer(Index features, const Task& task, bool centred);

  Index features() const { return std::ssize(columns_); }

  // Starts afresh from the first `count` of these rows. A stream is `predicting` its next row,
  // whereas shuffled rows may be all that there are.
  void calibrate(const KeptRows& first, Index count, bool predicting);
  // Or from a survey of all the rows. The targets follow the columns.
  void assign(const std::vector<Column>& columns, double row_squares, double weight_unit,
              Index often);
  std::vector<Column> columns_and_targets() const;
  Index often() const { return often_; }  // columns that were sighted in many of those rows
  double row_squares() const { return row_squares_; }  // the |z|^2 to expect of a row
  double constant() const { return constant_; }

  template <class Visit>
  void for_each_deviation(const Rows& rows, Index t, Visit&& visit) const {
    const auto centre = [&](Index i) { return columns_[i].centre; };
    varinorm::for_each_deviation(rows, t, centred_columns_, centre, visit);
  }
  void centre(const Rows& rows, Index t, Deviations& row) const;
  void prefetch(const Rows& rows, Index t) const;

  // A row with an outlier is not learned. `raise_alarms` is all that it leaves behind.
  bool has_outlier(const Deviations& row, Targets targets) const;
  void raise_alarms(const Deviations& row, Targets targets);

  // Whether a target is too large to be learned in its present unit. The caller then has it
  // `make_room`, and changes the units, before it goes on with the row.
  bool overflows(Targets targets) const;
  void make_room(Targets targets);

  // Takes note of a row, unless it was part of the calibration. Returns the share of its weight
  // that it keeps: a row with a cell far beyond its column's reach counts for little.
  double observe(const Deviations& row, const Example& example, bool calibrated_on);

  // Appends the row, with that share of its weight, to a batch that has room for it.
  void transform(const Deviations& row, const Example& example, double share, Batch& batch) const;

  // Drops the columns whose units turn out to be near enough.
  bool units_due();
  UnitChanges change_units();

  // The user's coefficient of column i, for each unit of the model's.
  double coefficient_unit(Index i, Index output) const {
    return columns_[i].inverse / score_inverse(output);
  }
  double score_inverse(Index output) const { return logarithmic_ ? 1 : target(output).inverse; }
  double user_score(double score, Index output) const {
    const Column& column = target(output);
    return logarithmic_ ? score - std::log(column.inverse) : column.centre + score / column.inverse;
  }
  const Column& column(Index i) const { return columns_[i]; }
  const std::vector<Index>& centred_columns() const { return centred_columns_; }
  double centre(Index i) const { return columns_[i].centre; }

  void grow(Index features);
  void permute(std::span<const Index> places);

  // Adopts the other's units where this one has none, and widens the reaches to cover both.
  CoordinateChange merge(const Standardizer& other);

  // A column whose usual values here and in the other are far apart; a target is `features()`.
  std::optional<Index> shifted_column(const Standardizer& other) const;

  void transfer(const Archive& archive);

 private:
  void start_afresh();
  void list_centred();
  const Column& target(Index output) const { return targets_[targets_.size() > 1 ? output : 0]; }
  bool overflows(const Column& column, double target) const;
  void calibrate_target(const KeptRows& first, Index count, Index k);
  void observe_target(Column& column, double deviation);
  void sight(Index i, double size, double taken);
  void update_doubts();
  double doubt(const Column& column) const { return doubts_[std::min<int>(column.sightings, 3)]; }
  double wanted_ratio(const Column& column) const;
  void mirror(Index i) const;

  Index numbers_;  // targets that are not classes
  bool logarithmic_, centred_;
  std::vector<Column> columns_;
  std::vector<Index> centred_columns_, due_;  // those whose centre is not 0, and that are due
  std::vector<Column> targets_;
  Index often_ = 0;
  double row_squares_ = 1, constant_ = 0;
  double weight_unit_ = 1, next_weight_unit_ = 1;

  // One or two sightings give a good unit for an indicator or a count, and a poor one for a
  // measurement, whose next value may be many times larger. This is the sum, over the columns, of
  // the squared excess of one of their first two sightings over the other.
  double excess_sum_ = 1, excesses_ = 1;
  std::array<double, 4> doubts_{1, 1, 1, 1};  // the unit over the reach, by the count of sightings

  // For dense rows: copies from `columns_`, laid out for vectors. Empty until they are needed.
  mutable Eigen::ArrayXd centres_, inverses_, calms_;
};

}  // namespace varinorm
