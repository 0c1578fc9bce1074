#include "varinorm/features/scaler.h"

#include <algorithm>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"

namespace varinorm {
namespace {

// floor / mean |z|^2: the noise over the prior variance of a score.
constexpr double kRegressionFloor = 0.3, kClassFloor = 0.15;

// The intercept's prior is worth this much of one row's curvature, whatever the floor.
constexpr double kInterceptFloor = 0.25;

constexpr double kMostWeight = 1e12, kMostExcess = 32;

// A greater leap is taken for a change of measure, and the earlier cells are not restated.
constexpr double kMostWidening = 1e6;

// What the largest of these ascending deviations would have added to |z|^2, had it come last.
double overshoot(std::span<const double> sizes) {
  constexpr double kPlainExcess = 3;
  const auto last = sizes.rbegin();
  if (sizes.size() < 3 || last[1] == 0) return 0;
  const double excess = std::clamp(last[0] / last[1], kPlainExcess, kMostExcess);
  return excess * excess - kPlainExcess * kPlainExcess;
}

// Each field is saved for the columns in which it has left its default.
void transfer_columns(const Archive& archive, std::span<ColumnScale> columns) {
  const ColumnScale blank;
  if (archive.loading()) std::ranges::fill(columns, blank);
  const auto field = [&](const char* name, auto member, double least, double most) {
    const Archive section = archive.section(name);
    const auto used = transfer_used(section, std::ssize(columns),
                                    [&](Index i) { return columns[i].*member != blank.*member; });
    transfer_values(section, "values", std::ssize(used), least, most,
                    [&](Index i) -> auto& { return columns[used[i]].*member; });
  };
  field("centre", &ColumnScale::centre, -INFINITY, INFINITY);
  field("inverse_unit", &ColumnScale::inverse, 0, INFINITY);
  field("reach", &ColumnScale::reach, 0, 1e30);
  field("sightings", &ColumnScale::sightings, 0, 255);
  field("strikes", &ColumnScale::strikes, 0, 7);
  field("run", &ColumnScale::run, 0, 255);
  field("alarm", &ColumnScale::alarm, 0, 1 << 20);
  field("suspect", &ColumnScale::suspect, 0, 1);
}

// Returns the other's unit and centre in this column's coordinates.
std::pair<double, double> merge_column(ColumnScale& own, const ColumnScale& other, int settling) {
  const double gap = other.centre - own.centre;
  // A unit that rests on one sighting may be wild, and gives way to the other side's.
  if (own.sightings <= 1 && other.sightings > own.sightings) {
    own.inverse = other.inverse;
    own.reach = 1;
  } else if (own.sightings == 0) {
    own.admit(gap, settling);
  }
  const bool trusted = other.sightings > 1 || own.sightings == 0;
  const double ratio = trusted && other.sightings > 0 ? own.inverse / other.inverse : 1;
  const double shift = gap * own.inverse;
  if (other.sightings > 0 || gap != 0) {
    const double reach =
        std::min((other.sightings > 0) * other.reach * ratio + std::abs(shift), 1e12);
    own.reach = std::max(own.reach, static_cast<float>(reach));
  }
  // About this centre, at least half of the other's first rows deviate.
  const int shifted = gap != 0 ? settling / 2 : 0;
  own.sightings =
      static_cast<std::uint8_t>(std::min(own.sightings + other.sightings + shifted, settling));
  return {ratio, shift};
}

}  // namespace

Scaler::Scaler(Index features, bool regression, bool centred)
    : regression_(regression), centred_(centred) {
  grow(features);
  set_row_squares(1);
}

void Scaler::calibrate(const Rows& rows, std::span<const double> targets,
                       std::span<const double> weights, bool wary) {
  const auto count = static_cast<std::size_t>(rows.count());
  mirrored_ = false;
  std::vector<std::pair<Index, double>> cells;
  for (Index t = 0; t < rows.count(); ++t) {
    rows.for_each(t, [&](Index i, double value) { cells.emplace_back(i, value); });
  }
  std::ranges::stable_sort(cells, {}, &std::pair<Index, double>::first);

  // Every column that has been sighted so far has a cell here.
  std::vector<double> values;
  double overshoots = 0;
  centred_columns_.clear();
  toy_ = count <= 3;
  mean_excess_ = toy_ && !regression_ ? 1 : kMostExcess;
  excesses_ = 2;
  only_ties_ = true;
  for (auto cell = cells.begin(); cell != cells.end();) {
    const Index i = cell->first;
    for (values.clear(); cell != cells.end() && cell->first == i; ++cell)
      values.push_back(cell->second);
    columns_[i] = ColumnScale::calibrated(values, count - values.size(), centred_,
                                          ColumnScale::kFeatureSightings);
    if (columns_[i].centre != 0) centred_columns_.push_back(i);
    overshoots += overshoot(values);
  }
  if (regression_) {
    values.assign(targets.begin(), targets.end());
    target_ = ColumnScale::calibrated(values, 0, centred_, ColumnScale::kTargetSightings);
  }
  values.assign(weights.begin(), weights.end());
  std::ranges::sort(values);
  weight_unit_ = values[count / 2];

  double squares = 0;
  for (Index t = 0; t < rows.count(); ++t) {
    for_each_deviation(rows, t, [&](Index i, double deviation) {
      if (deviation == 0 || !columns_[i].admitted(deviation)) return;
      const double z = std::abs(deviation) * columns_[i].inverse;
      squares += z * z;
      if (columns_[i].sightings == 2 && !toy_) note_excess(1 / z);
    });
  }
  set_row_squares(squares / static_cast<double>(count));
  early_credence_ = wary ? 1 / (1 + overshoots / std::max(squares, 1.0)) : 1;
}

double Scaler::floor() const {
  return (regression_ ? kRegressionFloor : kClassFloor) * row_squares_;
}

void Scaler::set_row_squares(double mean) {
  row_squares_ = std::max(mean, 1.0);
  constant_ = centred_ ? std::sqrt(floor() / kInterceptFloor) : 0;
}

void Scaler::mirror(Index i) {
  const ColumnScale& column = columns_[i];
  centres_[i] = column.centre;
  inverses_[i] = column.inverse;
  limits_[i] = column.sightings >= ColumnScale::kFeatureSightings && column.run + column.alarm == 0
                   ? column.reach
                   : 0;
}

bool Scaler::within_limits(const Rows& rows, Index t) {
  rows.copy(t, 1, deviations_.matrix());
  deviations_ -= centres_;
  return features() == 0 || (deviations_.abs() * inverses_ - limits_).maxCoeff() <= 0;
}

void Scaler::standardise(const Rows& rows, Index t, VectorSpan z) {
  const Index width = features();
  if (!mirrored_) {
    for (auto* values : {&centres_, &inverses_, &limits_, &deviations_}) values->resize(width);
    for (Index i = 0; i < width; ++i) mirror(i);
    mirrored_ = true;
  }
  const bool calm = within_limits(rows, t);
  z.array() = deviations_ * inverses_;
  if (calm) return;
  const double doubt = this->doubt();
  for (Index i = 0; i < width; ++i) {
    if (std::abs(z[i]) <= limits_[i]) continue;
    z[i] = standardise_cell(columns_[i], deviations_[i], true, doubt);
    mirror(i);
  }
}

double Scaler::standardise_unusual(ColumnScale& column, double deviation, bool fresh,
                                   double doubt) {
  if (deviation == 0) return 0;
  if (fresh && column.sightings == 1) {
    const double ratio = std::abs(deviation) * column.inverse;
    note_excess(ratio);
    note_excess(1 / ratio);
  }
  const ColumnScale before = column;
  const bool fit =
      fresh ? column.admit(deviation, ColumnScale::kFeatureSightings) : column.admitted(deviation);
  met_wild_ |= !fit;
  if (!fit) return 0;
  const double z = deviation * column.inverse;
  if (!restates_) return z * credence(column, doubt);
  const double ratio = before.inverse / column.inverse;
  if (before.sightings > 0 && ratio > 1 && ratio < kMostWidening)
    widenings_.push_back({&column - columns_.data() + 1, ratio});
  return z;
}

void Scaler::note_excess(double ratio) {
  const double excess = std::clamp(ratio, 1.0, kMostExcess);
  // Measurements never tie, so ties soon outweigh the first guess, until anything else is seen.
  only_ties_ &= std::abs(ratio - 1) < 1e-6;
  mean_excess_ +=
      (excess * excess - mean_excess_) * std::max(1 / ++excesses_, only_ties_ ? 0.5 : 0);
}

std::optional<double> Scaler::standardise_target(double target, bool fresh) {
  if (!regression_) return target;
  const double deviation = target - target_.centre;
  const bool fit =
      fresh ? target_.admit(deviation, ColumnScale::kTargetSightings) : target_.admitted(deviation);
  return fit ? std::optional(deviation * target_.inverse) : std::nullopt;
}

double Scaler::standardise_weight(double weight) const {
  return std::min(weight / weight_unit_, kMostWeight);
}

bool Scaler::upset_by(const Rows& rows, Index t, double target) {
  const double deviation = target - target_.centre;
  const bool doubts = doubt() != 1;
  bool upset = regression_ && (target_.sightings == 0 ||
                               target_.upset_by(deviation, ColumnScale::kTargetSightings));
  if (upset || (mirrored_ && within_limits(rows, t))) return upset;
  for_each_deviation(rows, t, [&](Index i, double cell) {
    const ColumnScale& column = columns_[i];
    upset |= column.upset_by(cell, ColumnScale::kFeatureSightings) ||
             (doubts & (column.sightings > 0) & (column.sightings <= 1 + restates_) & (cell != 0));
  });
  return upset;
}

void Scaler::prefetch(const Rows& rows, Index t) const {
  if (!rows.sparse()) return;
  rows.for_each(t, [&](Index i, double) {
    __builtin_prefetch(&columns_[i]);
    asm volatile("");  // or GCC deletes the loop, as having no effect
  });
}

double Scaler::activity(Index i, double rows) const {
  const int sightings = columns_[i].sightings;
  return sightings < ColumnScale::kFeatureSightings ? sightings / std::max(rows, 1.0) : 1;
}

void Scaler::grow(Index features) {
  if (const auto size = static_cast<std::size_t>(features); size > columns_.capacity()) {
    columns_.reserve(size + size / 4);
    prefer_huge_pages(columns_.data(), columns_.capacity() * sizeof(ColumnScale));
  }
  columns_.resize(features);
  mirrored_ = false;
}

CoordinateChange Scaler::merge(const Scaler& other) {
  CoordinateChange change{Vector::Ones(features() + 1), Vector::Zero(features() + 1), 1, 0,
                          constant()};
  if (centred_) change.ratios[0] = constant() / other.constant();
  mirrored_ = false;
  for (Index i = 0; i < features(); ++i) {
    const auto [ratio, shift] =
        merge_column(columns_[i], other.columns_[i], ColumnScale::kFeatureSightings);
    change.ratios[i + 1] = ratio;
    if (centred_) change.shifts[i + 1] = shift / other.constant();
  }
  if (regression_) {
    std::tie(change.target_ratio, change.target_shift) =
        merge_column(target_, other.target_, ColumnScale::kTargetSightings);
  }
  change.weight_ratio = other.weight_unit_ / weight_unit_;
  return change;
}

void Scaler::transfer(const Archive& archive) {
  transfer_columns(archive.section("columns"), columns_);
  transfer_columns(archive.section("target"), {&target_, 1});
  archive.field("row_squares", row_squares_);
  archive.require(row_squares_ >= 1 && std::isfinite(row_squares_), "row_squares");
  archive.field("weight_unit", weight_unit_);
  archive.field("early_credence", early_credence_);
  archive.field("toy", toy_);
  archive.field("only_ties", only_ties_);
  archive.field("mean_excess", mean_excess_);
  archive.field("excesses", excesses_);
  if (!archive.loading()) return;
  set_row_squares(row_squares_);
  mirrored_ = false;
  centred_columns_.clear();
  for (Index i = 0; i < features(); ++i) {
    if (columns_[i].centre != 0) centred_columns_.push_back(i);
  }
}

}  // namespace varinorm
