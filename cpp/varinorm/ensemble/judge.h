// Weights that suit a horizon h. What is best for the very next row chases the latest residuals, so
// the experts are judged by predictions as stale as those that will be used: a snapshot of them
// predicts the rows that come about h rounds after it, and then another is taken.
#pragma once

#include "varinorm/ensemble/mixture.h"

namespace varinorm {

struct Judge {
  // In place of a horizon: predictions should stay good however far ahead the rows lie.
  static constexpr Index kAnyHorizon = 0;

  // In regression, an expert that is far from the blend must be better, not only on the right side
  // of it. Otherwise one that has forgotten the rare large targets leads between them.
  static constexpr double kCaution = 0.1;

  // Regrets are summed over this many rounds before the weights move, since the errors of a stale
  // prediction are alike from row to row, and weights that moved at once would chase them.
  bool ends_group(Index rounds) const {
    return (end - rounds) % 8 == 0 || !uses(Heuristic::grouped_regrets);
  }

  // A young stream cannot wait for a long horizon, and uses an eighth of its length. Where no exact
  // distance is asked for, a period ends with a whole block of rows.
  void begin_period(const Lineup& now, Index rounds, Index block) {
    constexpr Index kFar = 256;
    const Index age = std::min(horizon == kAnyHorizon ? kFar : horizon, 1 + rounds / 8);
    const Index spread = (age + 1) / (horizon == kAnyHorizon ? 6 : 4);
    lineup = now;
    first = rounds + age - spread - 1;
    end = round_up(rounds + age + spread, horizon == kAnyHorizon ? block : 1);
  }

  Index horizon;
  Index first = 0, end = 0;  // the rounds, counted from 0, that the snapshot predicts
  Lineup lineup;             // as of the snapshot
  Mixture mixture;
};

}  // namespace varinorm
