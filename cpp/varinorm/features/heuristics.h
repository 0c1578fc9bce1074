// The rules of the model layer that no equation demands. Each stays only while switching it off
// measurably hurts, which bench/bench_ablation.py checks; nothing else switches any off.
#pragma once

#include <array>
#include <bitset>

namespace varinorm {

#define VARINORM_HEURISTICS(X)                                                                 \
  X(ties)                                                                                      \
  X(outliers)                                                                                  \
  X(recurring_outliers)                                                                        \
  X(far_rows)                                                                                  \
  X(unit_doubling)                                                                             \
  X(unconfirmed_reach)                                                                         \
  X(doubt)                                                                                     \
  X(indicators)                                                                                \
  X(leave_one_out)                                                                             \
  X(weight_unit)                                                                               \
  X(evidence) X(autocorrelation) X(repeated_review) X(ridge_return) X(fading) X(far_curvature) \
      X(slope_damping) X(significance) X(grouped_regrets) X(caution) X(bettor_origin) X(level) \
          X(grower) X(gain_3) X(gain_20) X(slow_tracker) X(middle_tracker) X(fast_tracker)     \
              X(average) X(bettor)

#define VARINORM_AS_ITEM(name) name,
#define VARINORM_AS_TEXT(name) #name,
enum class Heuristic { VARINORM_HEURISTICS(VARINORM_AS_ITEM) };
constexpr std::array kHeuristicNames{VARINORM_HEURISTICS(VARINORM_AS_TEXT)};

inline std::bitset<kHeuristicNames.size()> switched_off;
inline bool uses(Heuristic rule) { return !switched_off[static_cast<std::size_t>(rule)]; }

}  // namespace varinorm
