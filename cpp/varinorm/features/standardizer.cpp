#include "varinorm/features/standardizer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/features/block_choice.h"
#include "varinorm/features/heuristics.h"
#include "varinorm/features/warm_up.h"

namespace varinorm {
namespace {

// No weight is learned at more units than this: a sketch would lose its digits.
constexpr double kMostWeight = 1e6;

// How near a later sighting must come to the first ones' reach. A large target is the signal, so
// only one that would have been an outlier is taken for a glitch.
constexpr double kNearCell = 64, kNearTarget = Column::kOutlierRatio;

// Also the mean excess until any has been seen.
constexpr double kMostExcess = 32;

// Among the first sightings, a unit that is off by less than this is not worth changing.
constexpr double kTolerance = 1.25;

double squared_excess(double ratio) {
  ratio = std::min(ratio, kMostExcess);
  return ratio * ratio;
}

// Either might have come first, and the smaller one exceeds nothing.
double mean_excess(double size, double other) {
  return (squared_excess(std::max(size, other) / std::min(size, other)) + 1) / 2;
}

// By counting, unless there are far more coordinates than entries.
void sort_by_coordinate(std::vector<Entry>& entries, Index coordinates) {
  if (coordinates > 4 * std::ssize(entries)) {
    std::ranges::sort(entries, {}, &Entry::coordinate);
    return;
  }
  std::vector<Index> starts(coordinates + 1);
  for (const Entry& entry : entries) ++starts[entry.coordinate + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Entry& entry : std::vector(entries)) entries[starts[entry.coordinate]++] = entry;
}

}  // namespace

Standardizer::Standardizer(Index features, const Task& task, bool centred)
    : numbers_(task.numbers()),
      logarithmic_(task.logarithmic()),
      centred_(centred),
      targets_(task.targets),
      constant_(centred) {
  grow(features);
}

void Standardizer::start_afresh() {
  // A score that is far off costs its square in regression, and only its size for classes.
  excess_sum_ = numbers_ > 0 ? kMostExcess : 1;
  excesses_ = 1;
  often_ = 0;
  centred_columns_.clear();
  due_.clear();
  centres_.resize(0);
}

void Standardizer::assign(const std::vector<Column>& columns, double row_squares,
                          double weight_unit, Index often) {
  start_afresh();
  columns_.assign(columns.begin(), columns.end() - std::ssize(targets_));
  std::copy(columns.begin() + features(), columns.end(), targets_.begin());
  row_squares_ = row_squares;
  constant_ = centred_ ? std::sqrt(row_squares_) : 0;
  next_weight_unit_ = weight_unit_ = weight_unit;
  often_ = often;
  update_doubts();
  list_centred();
}

std::vector<Column> Standardizer::columns_and_targets() const {
  std::vector<Column> all = columns_;
  all.insert(all.end(), targets_.begin(), targets_.end());
  return all;
}

void Standardizer::list_centred() {
  centred_columns_.clear();
  for (Index i = 0; i < features(); ++i) {
    if (columns_[i].centre != 0) centred_columns_.push_back(i);
  }
}

void Standardizer::calibrate(const KeptRows& first, Index count, bool predicting) {
  const Rows rows = first.rows(features());
  std::vector<Entry> cells;
  for (Index t = 0; t < first.count(); ++t) {
    rows.for_each(t, [&](Index i, double value) {
      if (t < count) cells.push_back({i, value});
      columns_[i] = {};
    });
  }
  sort_by_coordinate(cells, features());

  start_afresh();
  std::vector<double> values;
  std::vector<Index> sighted;
  double squares = 0, overshoot = 0;
  for (auto cell = cells.begin(); cell != cells.end();) {
    const Index i = cell->coordinate;
    for (values.clear(); cell != cells.end() && cell->coordinate == i; ++cell)
      values.push_back(cell->value);
    values.resize(count);
    std::span sizes(values);
    const Column& column = columns_[i] = Column::calibrated(sizes, centred_);
    if (column.centre != 0) centred_columns_.push_back(i);
    if (sizes.empty()) continue;
    sighted.push_back(i);
    often_ += static_cast<double>(sizes.size()) >= kOften * static_cast<double>(count);
    if (sizes.size() == 2) {
      excesses_ += 1;
      excess_sum_ += mean_excess(sizes[1], sizes[0]);
    }
    for (const double size : sizes) squares += std::pow(std::min(size * column.inverse, 1.0), 2);
    // Leave one out: the largest cell counts in the unit that the others would have set.
    if (sizes.size() > 1) overshoot += squared_excess(sizes.back() / sizes.end()[-2]) - 1;
  }
  // So few rows cannot have seen how far heavy tails reach, and the next one must not explode.
  const bool early =
      predicting && numbers_ > 0 && count < WarmUp::kRows && uses(Heuristic::leave_one_out);
  const double margin = 1 + early * overshoot / std::max(squares, 1.0);
  update_doubts();
  for (const Index i : sighted) columns_[i].inverse /= margin * doubt(columns_[i]);
  row_squares_ = std::max(squares / static_cast<double>(count), 1.0);
  constant_ = centred_ ? std::sqrt(row_squares_) : 0;

  for (Index k = 0; k < numbers_; ++k) calibrate_target(first, count, k);
  values.assign(first.weights.begin(), first.weights.begin() + count);
  std::ranges::sort(values);
  next_weight_unit_ = weight_unit_ = values[count / 2];
}

void Standardizer::calibrate_target(const KeptRows& first, Index count, Index k) {
  std::vector<double> values(count);
  for (Index t = 0; t < count; ++t) values[t] = first.targets_of(t)[k];
  std::span sizes(values);
  Column& column = targets_[k] = Column::calibrated(sizes, centred_ && !logarithmic_);
  if (!logarithmic_) return;
  const double heaviest = *std::max_element(first.weights.begin(), first.weights.begin() + count);
  double sum = 0, weight = 0;
  for (Index t = 0; t < count; ++t) {
    sum += first.weights[t] / heaviest * std::min(first.targets_of(t)[k], column.reach);
    weight += first.weights[t] / heaviest;
  }
  // Without an intercept there is nothing to take up a unit.
  column.inverse = centred_ && sum > 1e-280 ? weight / sum : 1;
}

inline void Standardizer::mirror(Index i) const {
  if (centres_.size() == 0) return;
  centres_[i] = columns_[i].centre;
  inverses_[i] = columns_[i].sightings > 0 ? columns_[i].inverse : 0;
  calms_[i] = columns_[i].calm();
}

void Standardizer::centre(const Rows& rows, Index t, Deviations& row) const {
  row.novelties.clear();
  if (row.sparse) {
    row.entries.resize(rows.entries(t) + centred_columns_.size());
    Entry* end = row.entries.data();
    for_each_deviation(rows, t, [&](Index i, double deviation) {
      if (deviation != 0) *end++ = {i, deviation};
    });
    row.entries.resize(end - row.entries.data());
    row.novelties.resize(row.entries.size());
    Entry* novelty = row.novelties.data();
    for (const Entry& entry : row.entries) {
      *novelty = entry;
      novelty += !columns_[entry.coordinate].is_calm(entry.value);
    }
    return row.novelties.resize(novelty - row.novelties.data());
  }
  if (centres_.size() != features()) {
    for (auto* values : {&centres_, &inverses_, &calms_}) values->resize(features());
    for (Index i = 0; i < features(); ++i) mirror(i);
  }
  row.dense.resize(features());
  rows.copy(t, 1, row.dense);
  row.dense.array() -= centres_;
  if (features() == 0 || (row.dense.array().abs() - calms_).maxCoeff() <= 0) return;
  for (Index i = 0; i < features(); ++i) {
    if (std::abs(row.dense[i]) > calms_[i]) row.novelties.push_back({i, row.dense[i]});
  }
}

void Standardizer::prefetch(const Rows& rows, Index t) const {
  if (!rows.sparse()) return;
  rows.for_each(t, [&](Index i, double) {
    __builtin_prefetch(&columns_[i]);
    asm volatile("");  // or GCC deletes the loop, as having no effect
  });
}

bool Standardizer::has_outlier(const Deviations& row, Targets targets) const {
  bool found = false;
  for (Index k = 0; k < numbers_; ++k)
    found |= targets_[k].is_outlier(targets[k] - targets_[k].centre);
  for (const auto [i, deviation] : row.novelties) {
    if (columns_[i].may_be_far(std::abs(deviation)) |
        (std::abs(deviation) > Column::kMostFirstSighting))
      found |= columns_[i].is_outlier(deviation);
  }
  return found;
}

void Standardizer::raise_alarms(const Deviations& row, Targets targets) {
  for (Index k = 0; k < numbers_; ++k) {
    if (targets_[k].is_outlier(targets[k] - targets_[k].centre)) targets_[k].raise_alarm();
  }
  for (const auto [i, deviation] : row.novelties) {
    if (columns_[i].is_outlier(deviation)) columns_[i].raise_alarm();
    mirror(i);
  }
}

// Under a log link only the first positive target sets a unit, and the scores so far then suit it.
inline bool Standardizer::overflows(const Column& column, double target) const {
  if (logarithmic_) return centred_ && column.sightings == 0 && !column.is_tie(target);
  return column.sightings > 0 &&
         exceeds(std::abs(target - column.centre) * column.inverse, Column::kSlack);
}

bool Standardizer::overflows(Targets targets) const {
  bool any = false;
  for (Index k = 0; k < numbers_; ++k) any |= overflows(targets_[k], targets[k]);
  return any;
}

void Standardizer::make_room(Targets targets) {
  for (Index k = 0; k < numbers_; ++k) {
    Column& column = targets_[k];
    if (!overflows(column, targets[k])) continue;
    column.reach = std::max(column.reach, std::abs(targets[k] - column.centre));
    column.due = true;
  }
}

double Standardizer::observe(const Deviations& row, const Example& example, bool calibrated_on) {
  // The unit climbs to weights that recur, and stays near the others beside one that does not.
  if (exceeds(example.weight, Column::kSlack * next_weight_unit_) && uses(Heuristic::weight_unit))
    next_weight_unit_ *= std::pow(std::min(example.weight / next_weight_unit_, kMostWeight), 0.25);
  for (Index k = 0; !calibrated_on && k < numbers_; ++k)
    observe_target(targets_[k], example.targets[k] - targets_[k].centre);
  if (row.novelties.empty()) return 1;
  double within = 1;
  for (const auto [i, deviation] : row.novelties) {
    const Column& column = columns_[i];
    if (column.is_tie(deviation)) continue;
    const double size = std::abs(deviation);
    double taken = size;
    if (column.may_be_far(size)) [[unlikely]] {
      const double bound = column.bound(calibrated_on);
      if (exceeds(size, bound)) within = std::min(within, bound / size);
      taken = column.widened(size, bound);
    }
    if (!calibrated_on) sight(i, size, taken);
  }
  update_doubts();
  // The square would shorten the row to its bounds. The further it lies, the less it should tell.
  return (within * within) * (within * within);
}

// The reach is to cover `taken`.
inline void Standardizer::sight(Index i, double size, double taken) {
  Column& column = columns_[i];
  if (column.sightings == 0) {
    // Nothing has been learned in this coordinate, so its first unit is no change.
    column = {
        .centre = column.centre, .inverse = 1 / (size * doubts_[1]), .reach = size, .sightings = 1};
    return mirror(i);
  }
  const double second = column.sightings == 1;
  excesses_ += second;
  excess_sum_ += second * mean_excess(size, column.reach);
  column.count(size, kNearCell);
  column.reach = std::max(column.reach, taken);
  column.doublings +=
      exceeds(size * column.inverse, Column::kSlack) & uses(Heuristic::unit_doubling);
  if (!std::exchange(column.due, true)) due_.push_back(i);
  mirror(i);
}

void Standardizer::observe_target(Column& column, double deviation) {
  const double size = std::abs(deviation);
  if (column.is_calm(deviation) || column.is_tie(deviation)) return;
  if (column.sightings == 0 && !logarithmic_) column.inverse = 1 / size;
  column.count(size, kNearTarget);
  column.reach = std::max(column.reach, size);
  column.due |= column.sightings == Column::kUnconfirmed;
}

// A larger unit under the same ridge is a larger ridge on the user's coefficient.
void Standardizer::update_doubts() {
  const bool doubts = excess_sum_ > 2 * excesses_ && uses(Heuristic::doubt);
  doubts_[1] = doubts ? excess_sum_ / excesses_ : 1;
  doubts_[2] = std::sqrt(doubts_[1]);
}

// The unit that the column should have, over the one that it has.
double Standardizer::wanted_ratio(const Column& column) const {
  const double ratio = column.reach * doubt(column) * column.inverse;
  if (column.sightings <= Column::kFirstSightings) return ratio;
  return std::min<double>(ratio, 1 << std::min<int>(column.doublings, 30));
}

bool Standardizer::units_due() {
  auto kept = due_.begin();
  for (const Index i : due_) {
    Column& column = columns_[i];
    const double ratio = wanted_ratio(column);
    column.due = exceeds(ratio, kTolerance) | exceeds(1, kTolerance * ratio) |
                 (column.sightings == Column::kUnconfirmed);
    *kept = i;
    kept += column.due;
  }
  due_.erase(kept, due_.end());
  return !due_.empty() || std::ranges::any_of(targets_, &Column::due) ||
         next_weight_unit_ > weight_unit_;
}

UnitChanges Standardizer::change_units() {
  UnitChanges changes;
  // An unconfirmed column forgets its sightings, and the next one sets its unit.
  const auto change = [](Column& column, double ratio) {
    column.due = false;
    column.doublings = 0;
    if (column.sightings == Column::kUnconfirmed) {
      column = {.centre = column.centre, .inverse = column.inverse};
      return double{INFINITY};
    }
    column.inverse /= ratio;
    return ratio;
  };
  changes.columns.reserve(due_.size());
  for (const Index i : due_) {
    const double ratio = change(columns_[i], wanted_ratio(columns_[i]));
    changes.columns.push_back({i + 1, std::min(ratio, UnitChange::kForget)});
    mirror(i);
  }
  due_.clear();
  changes.targets.setOnes(std::ssize(targets_));
  for (Index k = 0; k < numbers_; ++k) {
    Column& column = targets_[k];
    if (!column.due) continue;
    const double ratio = change(column, column.reach * column.inverse);
    if (!logarithmic_ || std::isinf(ratio)) changes.targets[k] = ratio;
  }
  changes.weight = next_weight_unit_ / std::exchange(weight_unit_, next_weight_unit_);
  return changes;
}

// A column without a sighting has no unit, and whatever it holds is a tie.
void Standardizer::transform(const Deviations& row, const Example& example, double share,
                             Batch& batch) const {
  if (batch.sparse) {
    if (constant_ != 0) batch.entries.push_back({0, constant_});
    batch.entries.resize(batch.entries.size() + row.entries.size());
    Entry* entry = std::to_address(batch.entries.end()) - row.entries.size();
    for (const auto [i, deviation] : row.entries) {
      if (columns_[i].sightings > 0) *entry++ = {i + 1, deviation * columns_[i].inverse};
    }
    batch.entries.resize(entry - batch.entries.data());
    batch.ends.push_back(batch.entries.size());
  } else {
    double* z = &batch.dense(batch.count(), 0);
    z[0] = constant_;
    for (Index i = 0; i < inverses_.size(); ++i) z[i + 1] = row.dense[i] * inverses_[i];
  }
  double* targets = &batch.targets(batch.count(), 0);
  targets[0] = example.targets[0];
  for (Index k = 0; k < numbers_; ++k) {
    const Column& column = targets_[k];
    targets[k] = (example.targets[k] - column.centre) * column.inverse * (column.sightings > 0);
  }
  Example& added = batch.examples.emplace_back(example);
  added.targets = {targets, targets_.size()};
  added.weight = share * std::min(example.weight / weight_unit_, kMostWeight);
}

void Standardizer::grow(Index features) {
  resize_with_room(columns_, features);
  centres_.resize(0);
}

}  // namespace varinorm
