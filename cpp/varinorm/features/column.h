// The centre, reach and unit of one column, or of a regression's target.
//
// A sighting is a cell that differs from the centre by more than rounding. The reach is the largest
// such deviation that has been learned in full. The unit is the reach of the first sightings, and
// then doubles for each cell beyond a few units: it climbs to values that recur, and stays beside
// one that does not.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "varinorm/features/heuristics.h"

namespace varinorm {

// Whether a > b, where rounding must not decide between counts such as 4 * 1 and 4.
inline bool exceeds(double a, double b) { return a > b * (1 + 0x1p-13); }

struct alignas(32) Column {
  // The first sightings set the reach freely. One of the next few must then come near it, or the
  // reach was a glitch and the column starts again.
  static constexpr int kFirstSightings = 8, kUnconfirmed = 2 * kFirstSightings, kConfirmed = 255;

  // A value within this many units is ordinary. A cell is far beyond its square in reaches, and
  // then widens the reach by this much.
  static constexpr double kSlack = 4, kFar = kSlack * kSlack;
  static constexpr double kMostUnits = 128;     // beyond which a sketch would lose its digits
  static constexpr double kOutlierRatio = 1e6;  // in reaches

  // A first sighting has nothing to be compared with but this, and the alarm stops at as much
  // again, so that the fourth power of any value that is learned stays finite.
  static constexpr double kMostFirstSighting = 0x1p100;
  static constexpr float kMostAlarm = 100;

  // From a column's first cells. `cells` is left as its sightings, in ascending sizes.
  static Column calibrated(std::span<double>& cells, bool centred);

  // Up to this deviation, a cell changes nothing.
  double calm() const {
    return sightings == kConfirmed && alarm == 0 ? std::min(reach, kSlack / inverse) : 0;
  }

  bool is_calm(double deviation) const {
    const double size = std::abs(deviation);
    return (sightings == kConfirmed) & (alarm == 0) & (size <= reach) & (size * inverse <= kSlack);
  }

  bool is_tie(double deviation) const {
    return std::abs(deviation) <= std::max(0x1p-16 * std::abs(centre), 0x1p-36) &&
           is_rounding(deviation);
  }

  bool is_outlier(double deviation) const {
    const double size = std::abs(deviation);
    return size > unalarmed_bound() && size > outlier_bound();
  }
  double outlier_bound() const {
    return unalarmed_bound() * std::exp2(uses(Heuristic::outliers) ? alarm : kMostAlarm);
  }
  void raise_alarm();
  void settle_alarm(
      double share);  // where it would be if that share of the sightings were outliers

  // Counts a sighting of this size, which confirms a reach of at most `nearness` times it.
  void count(double size, double nearness) {
    alarm = alarm > 1 ? alarm * (63.0f / 64) : 0;
    // Two equal cells are no accident: the column is an indicator or a count.
    const bool repeats = (sightings == 1) & !exceeds(size, reach) & !exceeds(reach, size) &
                         uses(Heuristic::indicators);
    const bool near = !exceeds(reach, nearness * size) | !uses(Heuristic::unconfirmed_reach);
    const bool confirmed = repeats | ((sightings >= kFirstSightings) & near);
    sightings = (sightings + (sightings < kUnconfirmed)) | confirmed * kConfirmed;
  }

  // The most of a cell that is learned in full. Only the first sightings, unless they have been
  // `calibrated_on`, may lie far beyond the reach.
  bool may_be_far(double size) const {
    return (sightings > 0) & ((size > kFar * reach) | (size * inverse > kMostUnits));
  }
  double bound(bool calibrated_on) const {
    const bool free = (sightings < kFirstSightings && !calibrated_on) || !uses(Heuristic::far_rows);
    return std::min(kMostUnits / inverse, free ? INFINITY : kFar * reach);
  }
  double widened(double size, double bound) const {
    return exceeds(size, bound) ? std::min(kSlack * std::max(reach, bound / kFar), bound) : size;
  }

  double centre = 0;
  double inverse = 1;  // 1 / unit
  double reach = 0;
  float alarm = 0;  // recent outliers have raised the limit by this many doublings
  std::uint8_t sightings = 0;
  std::uint8_t doublings = 0;  // that the unit is owed
  bool due = false;            // for a change of unit

 private:
  double unalarmed_bound() const {
    return kOutlierRatio * reach + (sightings == 0 ? kMostFirstSighting : 0);
  }
  bool is_rounding(double deviation) const;
};

}  // namespace varinorm
