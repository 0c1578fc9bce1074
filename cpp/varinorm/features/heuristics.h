// The rules of the model layer that no equation demands. Each stays only while switching it off
// measurably hurts, which bench/bench_ablation.py checks; nothing else switches any off.
#pragma once

#include <cstdint>

namespace varinorm {

#define VARINORM_HEURISTICS(...)        \
  enum class Heuristic { __VA_ARGS__ }; \
  constexpr const char* kHeuristicNames = #__VA_ARGS__;

// The last seven are the experts of lanes 1 to 7.
VARINORM_HEURISTICS(ties, outliers, recurring_outliers, far_rows, unit_doubling, unconfirmed_reach,
                    doubt, indicators, leave_one_out, weight_unit, evidence, autocorrelation,
                    repeated_review, ridge_return, fading, far_curvature, slope_damping,
                    significance, grouped_regrets, caution, bettor_origin, level, grower,
                    even_noise, gain_3, gain_20, slow_tracker, middle_tracker, fast_tracker,
                    average, bettor)

inline std::uint64_t switched_off = 0;  // a bit for each
inline bool uses(Heuristic rule) { return (switched_off >> static_cast<int>(rule) & 1) == 0; }

}  // namespace varinorm
