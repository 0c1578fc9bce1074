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
  double wealth = 1;
  Vector start;  // empty for the origin
  BettingRule bettor = BettingRule::kOns;
  Reduction reduction = Reduction::kTight;
};

struct LearnerState {
  double wealth, fraction;
  std::optional<double> scale;  // none before the first non-zero gradient
  double dual_sum, dropped;
  Index clipped, restarts;
};

class CertifiedLearner : public OnlineLearner {
 public:
  using OnlineLearner::OnlineLearner;

  // The mean of the points played; the first point before any round.
  virtual Vector average() = 0;
  virtual double regret_bound(const VectorView& u) const = 0;

  // One for each learner inside.
  virtual std::vector<LearnerState> states() const = 0;
};

}  // namespace varinorm
