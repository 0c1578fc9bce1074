#include "varinorm/features/column.h"

#include <bit>

namespace varinorm {
namespace {

constexpr double kLeastDeviation = 1e-280;  // its inverse, and so a coefficient, must be finite

bool is_float32(double value) {
  return std::abs(value) < 1e38 && static_cast<float>(value) == value;
}

}  // namespace

// A tie lies in the last places of the centre, or is what a subtraction leaves of its operands'
// last places: a tiny number with few significant bits. Whole numbers are exact.
bool Column::is_rounding(double deviation) const {
  const double size = std::abs(deviation), magnitude = std::abs(centre);
  if (size < kLeastDeviation) return true;
  if (!uses(Heuristic::ties)) return false;
  const bool whole = size == std::floor(size) && centre == std::floor(centre);
  const bool single = !whole && is_float32(centre) && is_float32(centre + deviation);
  if (size <= (single ? 0x1p-21 : 0x1p-50) * magnitude) return true;
  return size <= 0x1p-12 && std::countr_zero(std::bit_cast<std::uint64_t>(size)) >= 53 - 16;
}

// Each outlier raises the limit 16-fold and each sighting lets it sink a little, so values that
// keep coming get in: the sooner, the more frequent and the less extreme they are.
void Column::raise_alarm() {
  if (uses(Heuristic::recurring_outliers)) alarm = std::min(alarm + 4, kMostAlarm);
}

void Column::settle_alarm(double share) {
  if (uses(Heuristic::recurring_outliers))
    alarm = std::min(static_cast<float>(4 * 64 * share), kMostAlarm);
}

Column Column::calibrated(std::span<double>& cells, bool centred) {
  Column column;
  std::ranges::sort(cells);
  if (centred) column.centre = cells[cells.size() / 2];
  for (double& cell : cells) {
    cell = column.is_tie(cell - column.centre) ? INFINITY : std::abs(cell - column.centre);
  }
  std::ranges::sort(cells);
  cells = cells.first(std::ranges::lower_bound(cells, INFINITY) - cells.begin());
  if (cells.empty() || (cells.size() < 3 && column.is_outlier(cells[0]))) {
    cells = {};
    return column;
  }
  // Smallest first, so that far cells meet a reach that the others have set.
  const double median = cells[(cells.size() - 1) / 2];
  double unit = 0;
  for (const double size : cells) {
    if (size > median && column.is_outlier(size)) break;
    column.count(size, INFINITY);
    const bool bounded = size > median && uses(Heuristic::far_rows);
    const bool unbroken = unit == column.reach;
    column.reach = column.widened(size, bounded ? kFar * column.reach : size);
    unit = unbroken && column.reach == size ? size : std::min(2 * unit, column.reach);
  }
  column.inverse = 1 / unit;
  return column;
}

}  // namespace varinorm
