// Merging and saving a Standardizer.
#include <tuple>
#include <utility>

#include "varinorm/base/saved_lists.h"
#include "varinorm/features/standardizer.h"

namespace varinorm {
namespace {

// Returns the other's unit and centre in this column's coordinates.
std::pair<double, double> merge_column(Column& own, const Column& other) {
  const double gap = own.is_tie(other.centre - own.centre) ? 0 : other.centre - own.centre;
  // A reach that the other side would call an outlier, and that nothing has confirmed, was a
  // glitch.
  const auto glitch = [](const Column& column, const Column& judge) {
    return column.sightings != Column::kConfirmed && judge.sightings > 0 &&
           judge.is_outlier(column.reach);
  };
  if (glitch(other, own)) return {1, gap * own.inverse};
  if (own.sightings == 0 || glitch(own, other)) {
    if (other.sightings == 0 && gap == 0) return {1, 0};
    own.inverse = std::min(other.sightings > 0 ? other.inverse : INFINITY, 1 / std::abs(gap));
    own.reach = 0;
  }
  own.reach = std::max(own.reach, other.reach + std::abs(gap));
  // About this centre, most of the other's first rows are sightings if the centres differ.
  const int sightings = own.sightings + other.sightings;
  own.sightings = gap != 0 || sightings > Column::kFirstSightings
                      ? Column::kConfirmed
                      : static_cast<std::uint8_t>(sightings);
  return {other.sightings > 0 ? own.inverse / other.inverse : 1, gap * own.inverse};
}

// Each field is saved for the columns in which it differs from its usual value. A sighted column is
// usually an indicator, with a reach of 1.
void transfer_columns(const Archive& archive, std::span<Column> columns) {
  constexpr double kMost = std::numeric_limits<double>::max();
  if (archive.loading()) std::ranges::fill(columns, Column{});
  const auto usual = [&](Index i) { return Column{.reach = columns[i].sightings > 0 ? 1.0 : 0}; };
  const auto field = [&](const char* name, auto member, double least, double most) {
    const Archive section = archive.section(name);
    const auto used = transfer_used(section, std::ssize(columns), [&](Index i) {
      return columns[i].*member != usual(i).*member;
    });
    transfer_values(section, "values", std::ssize(used), least, most,
                    [&](Index i) -> auto& { return columns[used[i]].*member; });
  };
  field("sightings", &Column::sightings, 0, Column::kConfirmed);
  for (Index i = 0; archive.loading() && i < std::ssize(columns); ++i)
    columns[i].reach = usual(i).reach;
  field("centre", &Column::centre, -kMost, kMost);
  field("inverse_unit", &Column::inverse, 0, kMost);
  field("reach", &Column::reach, 0, kMost);
  field("alarm", &Column::alarm, 0, Column::kMostAlarm);
  field("doublings", &Column::doublings, 0, 255);
}

}  // namespace

CoordinateChange Standardizer::merge(const Standardizer& other) {
  CoordinateChange change{Vector::Ones(features() + 1), Vector::Zero(features() + 1),
                          Vector::Ones(std::ssize(targets_)), Vector::Zero(std::ssize(targets_)),
                          constant()};
  if (centred_) change.ratios[0] = constant() / other.constant();
  centres_.resize(0);
  for (Index i = 0; i < features(); ++i) {
    const auto [ratio, shift] = merge_column(columns_[i], other.columns_[i]);
    change.ratios[i + 1] = ratio;
    if (centred_) change.shifts[i + 1] = shift / other.constant();
    if (columns_[i].sightings > 0 && !std::exchange(columns_[i].due, true)) due_.push_back(i);
  }
  for (Index k = 0; k < numbers_; ++k) {
    Column& own = targets_[k];
    const Column& theirs = other.targets_[k];
    const double inverse = own.inverse;
    std::tie(change.target_ratios[k], change.target_shifts[k]) = merge_column(own, theirs);
    if (!logarithmic_) continue;
    own.inverse = inverse;
    change.target_ratios[k] = 1;
    change.target_shifts[k] = std::log(inverse / theirs.inverse);
  }
  change.weight_ratio = other.weight_unit_ / weight_unit_;
  return change;
}

void Standardizer::permute(std::span<const Index> places) {
  move_to_places(columns_, places);
  for (Index& i : due_) i = places[i];
  centres_.resize(0);
  list_centred();
}

std::optional<Index> Standardizer::shifted_column(const Standardizer& other) const {
  const auto apart = [](const Column& a, const Column& b) {
    const double gap = b.centre - a.centre;
    const double reach =
        a.reach > 0 && b.reach > 0 ? std::min(a.reach, b.reach) : a.reach + b.reach;
    // A young column's reach says little.
    const auto known = [](const Column& c) {
      return c.sightings == 0 || c.sightings > Column::kFirstSightings;
    };
    return !a.is_tie(gap) && known(a) && known(b) && exceeds(std::abs(gap), reach);
  };
  for (Index i = 0; i < features(); ++i) {
    if (apart(columns_[i], other.columns_[i])) return i;
  }
  for (Index k = 0; k < numbers_; ++k) {
    if (apart(targets_[k], other.targets_[k])) return features();
  }
  return std::nullopt;
}

void Standardizer::transfer(const Archive& archive) {
  transfer_columns(archive.section("columns"), columns_);
  transfer_columns(archive.section("target"), targets_);
  const auto positive = [&](const char* name, double& value) {
    archive.field(name, value);
    archive.require(value > 0 && std::isfinite(value), name);
  };
  positive("row_squares", row_squares_);
  positive("weight_unit", weight_unit_);
  positive("next_weight_unit", next_weight_unit_);
  positive("excess_sum", excess_sum_);
  positive("excesses", excesses_);
  archive.field("often", often_, features());
  archive.field("constant", constant_);
  transfer_values(archive, "target_due", std::ssize(targets_), 0, 1,
                  [&](Index k) -> bool& { return targets_[k].due; });
  Index count = std::ssize(due_);
  archive.field("due_count", count, features());
  transfer_list(archive, "due", due_, count, 0, static_cast<double>(features() - 1));
  if (!archive.loading()) return;
  centres_.resize(0);
  update_doubts();
  for (const Index i : due_) columns_[i].due = true;
  list_centred();
}

}  // namespace varinorm
