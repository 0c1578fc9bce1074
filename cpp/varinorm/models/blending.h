// How much the linear and the curved model count: for the progressive scores, and for predictions
// at any distance. The second share is judged on snapshots of their coefficients, as the experts
// of an ensemble are. Under a horizon, a row is judged only once its label would have come.
#pragma once

#include <deque>

#include "varinorm/basis/schedule.h"
#include "varinorm/basis/stacking.h"
#include "varinorm/models/linear_model.h"

namespace varinorm {

class Blending {
 public:
  Blending(const Family& family, Index outputs, Index horizon)
      : horizon_(horizon), next_(family, outputs), far_(family, outputs) {}

  double progressive_share() const { return next_.share(); }
  double share() const { return (horizon_ == Judge::kAnyHorizon ? far_ : next_).share(); }

  // `scores` are the linear model's progressive ones, and then the curved model's.
  struct Verdict {
    Vector scores;
    std::vector<double> targets;
    double weight;
  };
  // The errors go to `schedule`. Rows in no order have no horizon.
  void observe(Verdict verdict, bool shuffled, Schedule& schedule, Index capacity);
  // `out`, unless null, gets the blend of the snapshots.
  void observe_stale(const Rows& own, const Rows& whole, Index t, Targets targets, double weight,
                     Index rows, double* out);

  void snapshot(LinearModel& linear, LinearModel& curved);
  void drop_snapshot() { stale_ = {}; }
  void fade();
  void grow(Index outputs);
  void transfer(const Archive& archive, Index outputs, const Task& task);

 private:
  Index horizon_;
  Stacking next_, far_;
  std::deque<Verdict> waiting_;
  std::array<Matrix, 2> stale_;  // the intercepts, and then a row for each column; or empty
  Vector stale_scores_;
};

}  // namespace varinorm
