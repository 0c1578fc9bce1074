// The centre and unit of one column, and its screen against wild cells.
//
// The unit is the largest deviation from the centre among the column's first few sightings (cells
// that deviate at all). When it changes, the learner's own coordinates stay as they are: the
// earlier cells count as if they had been rescaled with it, and M needs no update.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace varinorm {

struct ColumnScale {
  static constexpr int kFeatureSightings = 24, kTargetSightings = 2;

  // From a column's first cells, which it reorders. `zeros` more cells are 0.
  static ColumnScale calibrated(std::span<double> cells, std::size_t zeros, bool centred,
                                int settling);

  // Takes note of a deviation from the centre, and returns whether it is fit to learn from.
  // The unit is final after `settling` sightings.
  bool admit(double deviation, int settling) {
    return std::abs(deviation) <= calm || admit_unusual(std::abs(deviation), settling);
  }

  // Whether `admit` would refuse the deviation, or change a unit that is already in use.
  bool upset_by(double deviation, int settling) const {
    if (std::abs(deviation) <= calm || sightings == 0) return false;
    ColumnScale trial = *this;
    return !trial.admit_unusual(std::abs(deviation), settling) || trial.inverse != inverse;
  }

  // The verdict of `admit` on a cell that was part of the calibration.
  bool admitted(double deviation) const { return std::abs(deviation) * inverse <= 2 * reach; }

  double centre = 0;
  double inverse = 1;          // 1 / unit
  double calm = 0;             // a deviation up to this changes nothing
  float reach = 0;             // the largest deviation admitted, in units
  std::uint8_t sightings = 0;  // counted until the unit is final
  std::uint8_t strikes = 0;    // wild cells since the reach last jumped
  std::uint8_t run = 0;        // wild cells since the last admitted sighting
  bool suspect = false;        // the first sighting dwarfed the second

 private:
  bool admit_unusual(double size, int settling);
  void set_unit(double size);
};

}  // namespace varinorm
