// How much each expert counts in a prediction, and how much the level does: an offset that follows
// the latest residual.
#pragma once

#include "varinorm/ensemble/ml_poly.h"

namespace varinorm {

// What turns the stored lanes into the experts' own scores, and the levels, at one moment.
struct Lineup {
  // `stored` has the scores of one output's stored lanes.
  Lanes scores(const double* stored) const {
    return simd::line(stored) * factors + only(kAverage) * stored[kAveraged] +
           only(kBettor) * origin;
  }
  // The weights of the stored lanes that give this mean of the experts, but for the origin.
  Lanes stored_weights(const Lanes& weights) const {
    return weights * factors + only(kAveraged) * weights[kAverage];
  }

  Lanes factors = stepping_lanes();
  double origin = 0;  // what the bettor predicts when it stakes nothing
  Vector levels;      // one for each output
};

class Mixture {
 public:
  // The probes are the scores at which a round differentiates the loss, one in each lane: the blend
  // of the experts; that with the whole level; and that with its share, which is the prediction.
  static constexpr Index kBlend = 0, kLevel = 1, kPrediction = 2;

  const Lanes& expert_weights() const { return experts_.weights(); }
  double level_weight() const { return level_.weights()[kLevel]; }

  EIGEN_ALWAYS_INLINE void predict(const Lineup& lineup, const double* stored, OutputLanes& experts,
                                   OutputLanes& probes) const {
    const Lanes shares = only(kLevel) + only(kPrediction) * level_weight();
    for (Index k = 0; k < experts.cols(); ++k) {
      const Lanes scores = experts.col(k) = lineup.scores(stored + k * kExperts);
      probes.col(k) = (scores * expert_weights()).sum() + shares * lineup.levels[k];
    }
  }

  // `slopes` are the loss's at the probes. An expert's linearised regret is reduced by `caution`
  // times its squared distance from the blend; a half would give the squared loss's own regret.
  EIGEN_ALWAYS_INLINE void observe(const OutputLanes& experts, const OutputLanes& probes,
                                   const OutputLanes& slopes, double weight, double caution) {
    Lanes regrets = Lanes::Zero();
    Pair level_regrets = Pair::Zero();
    for (Index k = 0; k < experts.cols(); ++k) {
      const Lanes gaps = probes(kBlend, k) - experts.col(k);
      regrets += gaps * (slopes(kBlend, k) - caution * gaps);
      level_regrets += slopes(kPrediction, k) * (probes(kPrediction, k) - probes.col(k).head<2>());
    }
    experts_.observe(weight * regrets);
    level_.observe(weight * level_regrets);
  }
  EIGEN_ALWAYS_INLINE void reweigh(bool with_level) {
    experts_.reweigh();
    with_level ? level_.reweigh() : level_.stand_down();
  }

  void forget(const Lanes& experts) { experts_.forget(experts); }
  void scale(double factor) {
    experts_.scale(factor);
    level_.scale(factor);
  }
  void transfer(const Archive& archive) {
    experts_.transfer(archive.section("experts"));
    level_.transfer(archive.section("level"));
  }

 private:
  using Pair = Eigen::Array2d;

  static Lanes experts_in_use() {
    return Lanes::NullaryExpr([](Index lane) -> double {
      return uses(static_cast<Heuristic>(static_cast<Index>(Heuristic::gain_3) + lane - 1));
    });
  }

  MlPoly<Lanes> experts_{experts_in_use()};
  MlPoly<Pair> level_{Pair(1, uses(Heuristic::level))};
};

}  // namespace varinorm
