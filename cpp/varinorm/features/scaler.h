// The map from the user's columns and targets to the coordinates in which a model learns:
//
//   z_0 = constant,   z_{i+1} = (x_i - centre_i) / unit_i,   and the target likewise.
//
// It also screens out wild cells. Centres are medians of the first rows, so a
// sparse row stays sparse.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/rows.h"
#include "varinorm/features/column_scale.h"
#include "varinorm/features/coordinate_change.h"

namespace varinorm {

class Scaler {
 public:
  Scaler(Index features, bool regression, bool centred);

  Index features() const { return static_cast<Index>(columns_.size()); }

  // Starts afresh from these rows, which are sparse. A `wary` calibration is on too few to have
  // seen how far heavy tails reach, and discounts the coefficients if it sees signs of any.
  void calibrate(const Rows& rows, std::span<const double> targets, std::span<const double> weights,
                 bool wary);

  // The floor of M: a prior under which a typical row's score has a fixed variance.
  double floor() const;
  double row_squares() const { return row_squares_; }
  double constant() const { return constant_; }

  // Calls visit(i, x_i - centre_i) in order, for at least each column where that is not 0.
  template <class Visit>
  void for_each_deviation(const Rows& rows, Index t, Visit&& visit) const;

  // Calls visit(i + 1, z_{i+1}) likewise. A `fresh` row, unlike those of the calibration, is also
  // taken note of.
  template <class Visit>
  void standardise(const Rows& rows, Index t, bool fresh, Visit&& visit) {
    const double doubt = this->doubt();
    mirrored_ = false;
    for_each_deviation(rows, t, [&](Index i, double deviation) {
      visit(i + 1, standardise_cell(columns_[i], deviation, fresh, doubt));
    });
  }
  // The same for a fresh row, into z_1 onwards, in vectors.
  void standardise(const Rows& rows, Index t, VectorSpan z);

  // For a form that `restates`, cells are not discounted, and growing units are listed here.
  struct Widening {
    Index coordinate;
    double ratio;
  };
  void serve_restating_form(bool restates) { restates_ = restates; }
  bool discounts_cells() const { return !restates_; }
  std::vector<Widening>& widenings() { return widenings_; }

  // Whether any cell since the last call was wild, and so was given as 0.
  bool met_wild() { return std::exchange(met_wild_, false); }

  // None for a wild target.
  std::optional<double> standardise_target(double target, bool fresh);
  double standardise_weight(double weight) const;

  // Whether the standardised row would score otherwise than the row as given scores now.
  bool upset_by(const Rows& rows, Index t, double target);

  void prefetch(const Rows& rows, Index t) const;

  // The user's coefficient of column i, for each unit of the model's.
  double coefficient_unit(Index i) const { return columns_[i].inverse / target_.inverse; }
  double user_score(double score) const { return target_.centre + score / target_.inverse; }
  const std::vector<Index>& centred_columns() const { return centred_columns_; }
  double centre(Index i) const { return columns_[i].centre; }

  int sightings(Index i) const { return columns_[i].sightings; }  // until its unit is final

  double reach(Index i) const { return columns_[i].reach; }  // the largest |z| so far

  // The discount on the coefficient of a barely seen column, where its cells had none; or on
  // every coefficient, after a wary calibration.
  double credence(Index i) const {
    return restates_ ? credence(columns_[i], doubt()) : early_credence_;
  }

  // The share of rows in which column i has deviated, or 1 where that count has stopped.
  double activity(Index i, double rows) const;

  void grow(Index features);

  // Adopts the other's units where this one has none, and widens the screens to both.
  CoordinateChange merge(const Scaler& other);

  void transfer(const Archive& archive);

 private:
  double standardise_cell(ColumnScale& column, double deviation, bool fresh, double doubt) {
    if (!fresh || !column.ordinary(deviation))
      return standardise_unusual(column, deviation, fresh, doubt);
    column.count_ordinary(deviation, ColumnScale::kFeatureSightings);
    return deviation * column.inverse;
  }
  void mirror(Index i);
  bool within_limits(const Rows& rows, Index t);  // leaves the row's deviations behind
  void set_row_squares(double mean);
  double standardise_unusual(ColumnScale& column, double deviation, bool fresh, double doubt);
  void note_excess(double ratio);

  bool regression_, centred_;
  std::vector<ColumnScale> columns_;
  std::vector<Index> centred_columns_;  // those whose centre is not 0
  ColumnScale target_;

  // Copies from `columns_`, laid out for vectors. Up to its limit, a |z| changes nothing.
  Eigen::ArrayXd centres_, inverses_, limits_, deviations_;
  bool mirrored_ = false;

  bool met_wild_ = false, restates_ = false;
  std::vector<Widening> widenings_;

  double row_squares_ = 1;  // the mean of |z|^2 in the calibration, at least 1
  double constant_ = 0, weight_unit_ = 1;

  // One or two sightings give a good unit for an indicator or a count, and a poor one for a
  // measurement, whose next value may be many times larger. So they are discounted by powers of
  // this mean, over the columns, of the squared excess of one sighting over another.
  double doubt() const { return mean_excess_ > 2 ? mean_excess_ : 1; }
  double credence(const ColumnScale& column, double doubt) const {
    if (column.sightings == 1) return 1 / (doubt * doubt * doubt);
    return column.sightings == 2 && !toy_ ? 1 / doubt : 1;
  }
  double mean_excess_ = 1, excesses_ = 0;
  double early_credence_ = 1;
  bool only_ties_ = true;
  bool toy_ = true;  // calibrated on three rows at most, which must still teach something
};

template <class Visit>
void Scaler::for_each_deviation(const Rows& rows, Index t, Visit&& visit) const {
  if (!rows.sparse()) {
    return rows.for_each(t, [&](Index i, double value) { visit(i, value - columns_[i].centre); });
  }
  auto next = centred_columns_.begin();
  const auto visit_zeros_before = [&](Index end) {
    for (; next != centred_columns_.end() && *next <= end; ++next) {
      if (*next < end) visit(*next, -columns_[*next].centre);
    }
  };
  rows.for_each(t, [&](Index i, double value) {
    visit_zeros_before(i);
    visit(i, value - columns_[i].centre);
  });
  visit_zeros_before(features());
}

}  // namespace varinorm
