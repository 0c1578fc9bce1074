// A learner with nothing to tune, and a proven bound on its regret.
#pragma once

#include <optional>
#include <vector>

#include "varinorm/learners/bettor.h"
#include "varinorm/learners/online_learner.h"
#include "varinorm/learners/reduction.h"

namespace varinorm {

struct LearnerOptions {
  std::optional<double> lipschitz;
  std::optional<double> wealth;  // in units of `lipschitz`, or of the first gradient's length
  Vector start;                  // empty for the origin
  BettingRule bettor = BettingRule::kOns;
  Reduction reduction = Reduction::kTight;
  bool single = false;        // the precision of the factor under the full norm
  bool standardised = false;  // the caller keeps the coordinates in one unit, and follows it

  // An unknown scale leaves the size of the answer unknown too. Too little wealth costs only a
  // logarithm, while too much can overflow an exponential loss.
  static constexpr double kSmallWealth = 1e-5;
  double endowment() const { return wealth.value_or(lipschitz ? 1 : kSmallWealth); }
};

struct LearnerState {
  double wealth, fraction;
  Vector scale;  // shared, or one for each coordinate; none before the first non-zero gradient
  bool shares_scale;
  double dual_sum, dropped;
  Index clipped, restarts;
};

class CertifiedLearner : public OnlineLearner {
 public:
  using OnlineLearner::OnlineLearner;

  // The mean of the points played; the first point before any round.
  virtual Vector average() = 0;
  // Likewise, but favouring the recent ones.
  virtual Vector estimate() = 0;
  virtual double regret_bound(const VectorView& u) const = 0;

  // One for each learner inside.
  virtual std::vector<LearnerState> states() const = 0;
};

}  // namespace varinorm
