// The centre and unit of one column, and its screen against wild cells.
//
// The unit is the largest deviation from the centre among the column's first few sightings (cells
// that deviate at all). When it grows, the dense form restates what it has learned. In the other
// forms the earlier cells count as if they had been rescaled with it, and M needs no update.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace varinorm {

struct alignas(32) ColumnScale {
  static constexpr int kFeatureSightings = 24, kTargetSightings = 2;

  // From a column's first cells, which it leaves as sorted deviations. `zeros` more cells are 0.
  static ColumnScale calibrated(std::span<double> cells, std::size_t zeros, bool centred,
                                int settling);

  // Whether the deviation can change nothing but the counts. It is the common case, and has no
  // branch, since in sparse data nothing predicts how often a column has been seen.
  bool ordinary(double deviation) const {
    return (std::abs(deviation) * inverse <= kSlack * reach) &
           ((sightings >= 2) | (deviation == 0));
  }
  void count_ordinary(double deviation, int settling) {
    sightings += (deviation != 0) & (sightings < settling);
    run *= deviation == 0;
    alarm -= (deviation != 0) & (alarm > 0);
  }

  // Takes note of a deviation from the centre, and returns whether it is fit to learn from.
  // The unit is final after `settling` sightings.
  bool admit(double deviation, int settling) {
    if (!ordinary(deviation)) return admit_unusual(std::abs(deviation), settling);
    count_ordinary(deviation, settling);
    return true;
  }

  // Whether `admit` would refuse the deviation, or change a unit that is already in use.
  bool upset_by(double deviation, int settling) const {
    const double units = std::abs(deviation) * inverse;
    if ((sightings == 0) | ((units <= kSlack * reach) & !suspect)) return false;
    ColumnScale trial = *this;
    return !trial.admit(deviation, settling) || trial.inverse != inverse;
  }

  // The verdict of `admit` on a cell that was part of the calibration.
  bool admitted(double deviation) const { return std::abs(deviation) * inverse <= 2 * reach; }

  double centre = 0;
  double inverse = 1;          // 1 / unit
  float reach = 1;             // the largest deviation admitted, in units
  std::int32_t alarm = 0;      // each wild cell raises it, and each other sighting lowers it by 1
  std::uint8_t sightings = 0;  // counted until the unit is final
  std::uint8_t strikes = 0;    // wild cells since the reach last jumped
  std::uint8_t run = 0;        // wild cells since the last admitted sighting
  bool suspect = false;        // the first sighting dwarfed the second

 private:
  static constexpr double kSlack = 1 + 1e-9;

  bool admit_unusual(double size, int settling);
  void set_unit(double size);
};

}  // namespace varinorm
