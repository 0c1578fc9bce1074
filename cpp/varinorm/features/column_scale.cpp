#include "varinorm/features/column_scale.h"

#include <algorithm>

namespace varinorm {
namespace {

// A cell is wild beyond this multiple of the reach. Spikes that recur are part of the data, so each
// of the first few wild cells widens the limit 16-fold, and an unbroken run of them is admitted.
// So are 16 that come at a rate above 1 in 256, unless they would wipe out the column's unit.
constexpr double kWildRatio = 32;
constexpr int kMostStrikes = 3, kLongestRun = 16, kAlarmStep = 256, kMostAlarm = 16 * kAlarmStep;

// The first few sightings differ widely by chance. The very first has nothing to be compared with,
// and counts as wild once the next two are both this much smaller.
constexpr double kEarlyWildRatio = 1024, kMostFirstUnit = 1e30;
constexpr int kEarlySightings = 4;

// Beyond this many units the unit follows, so that no square can overflow.
constexpr double kMostReach = 1e12;

// Deviations this small beside the centre are rounding errors.
constexpr double kLeastRelativeUnit = 0x1p-44, kLeastUnit = 1e-280;

}  // namespace

ColumnScale ColumnScale::calibrated(std::span<double> cells, std::size_t zeros, bool centred,
                                    int settling) {
  ColumnScale column;
  std::ranges::sort(cells);
  if (centred) {
    const std::size_t middle = (cells.size() + zeros) / 2;
    const auto negatives =
        static_cast<std::size_t>(std::ranges::lower_bound(cells, 0.0) - cells.begin());
    if (middle < negatives) column.centre = cells[middle];
    if (middle >= negatives + zeros) column.centre = cells[middle - zeros];
  }
  // Smallest first, so that wild cells meet a reach that the others have set.
  for (double& cell : cells) cell = std::abs(cell - column.centre);
  std::ranges::sort(cells);
  constexpr int kUnsettled = 255;
  const auto admit_zeros = [&] {
    for (; zeros > 0 && column.centre != 0; --zeros) column.admit(column.centre, kUnsettled);
  };
  for (const double size : cells) {
    if (size > std::abs(column.centre)) admit_zeros();
    column.admit(size, kUnsettled);
  }
  admit_zeros();
  column.sightings = static_cast<std::uint8_t>(std::min<int>(column.sightings, settling));
  return column;
}

void ColumnScale::set_unit(double size) {
  inverse = 1 / std::max({size, kLeastRelativeUnit * std::abs(centre), kLeastUnit});
  reach = 1;
}

bool ColumnScale::admit_unusual(double size, int settling) {
  if (!std::isfinite(size)) return false;
  if (sightings == 0) {
    set_unit(size);
    inverse = std::max(inverse, 1 / kMostFirstUnit);
    sightings = 1;
    return size <= kMostFirstUnit;
  }
  const double units = size * inverse;
  if (sightings == 1 && units * kEarlyWildRatio < 1) {
    if (suspect) set_unit(size);
    suspect = !suspect;
    return true;
  }
  const double limit =
      reach * (sightings < std::min(kEarlySightings, settling) ? kEarlyWildRatio : kWildRatio);
  if (units > limit) {
    if (units <= kMostReach) alarm += kAlarmStep;
    if (units > limit * (1 << 4 * strikes) && ++run < kLongestRun && alarm < kMostAlarm) {
      if (strikes < kMostStrikes) ++strikes;
      return false;
    }
    alarm = strikes = 0;
  }
  run = 0;
  alarm -= alarm > 0;
  suspect = false;
  const bool settling_upward = sightings < settling && units > kSlack;
  if (settling_upward || units > kMostReach) {
    set_unit(size);
  } else {
    reach = std::max(reach, static_cast<float>(units));
  }
  if (sightings < settling) ++sightings;
  return true;
}

}  // namespace varinorm
