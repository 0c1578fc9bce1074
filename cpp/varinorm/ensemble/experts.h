// The scalar part of a round of the ensemble. The experts of lanes.h share one matrix
// M = ridge + sum c_t x_t x_t', and each moves along the same direction p = M^-1 x. A Newton step
// with gain g, slope r and leverage q = x'p is implicit:
//
//   w -= g r p / (1 + g q damping).
//
// With gain 1 on the squared loss that is recursive least squares.
#pragma once

#include "varinorm/ensemble/family.h"
#include "varinorm/ensemble/judge.h"
#include "varinorm/features/batch.h"
#include "varinorm/learners/stake.h"

namespace varinorm {

// What a prediction is for.
enum class Aim { kNextRow, kHorizon };

// A model, as weights of the stored lanes and an offset for each output.
struct Blend {
  Lanes weights;
  Vector offsets;
};

// What the experts would have gathered from the rows that a batch fit has seen.
struct FitSummary {
  Index rows = 0;
  double mean_leverage = 0, mean_target = 0;
  Vector residual_squares, spreads;  // one for each target
};

class Experts {
 public:
  Experts(const Family& family, Index outputs, Index horizon, bool has_intercept);

  Index outputs() const { return lineup_.levels.size(); }
  const Family& family() const { return family_; }
  Index rounds() const { return rounds_; }

  // The share of the rounds that count as evidence, given that neighbours' residuals are alike.
  double effective_share() const;

  // The variance of a slope, for each output. That of classes is known.
  Vector noise_variances() const;
  double mean_leverage() const { return mean_leverage_; }
  // Classes share one degree of freedom.
  Index free_outputs() const { return std::max<Index>(outputs() - family_.classifies(), 1); }

  void blend(Aim aim, Blend& out) const;

  // The rounds from `judged_from` to `judged_until` need the scores of a snapshot, which the owner
  // of the points takes at each `begin_period`. Shuffled rows have no horizon, and need none.
  bool has_judge() const { return judge_.horizon != 1; }
  Index judged_from() const { return judge_.first; }
  Index judged_until() const { return judge_.end; }
  void begin_period(Index block) { judge_.begin_period(lineup(), rounds_, block); }
  void end_period() { judge_.end = 0; }
  void adopt_next_row_weights() { judge_.mixture = mixture_; }

  // Plays one row. `stored` has the scores of the stored lanes for each output, `stale` is null or
  // has those of the snapshot, and `leverages` has q for each lane. Writes the scores from before
  // the row to `prediction`, and the multiples of p to add to `steps`; the bettor's entry is its
  // slope, to add to theta. Returns c.
  double play(const double* stored, const double* stale, const Lanes& leverages,
              const Example& example, double* prediction, double* steps);

  // Gives a tracker a fixed gain instead.
  void fix_gain(Index lane, double gain);
  Lanes inverse_gains() const {
    return inverse_gains_.min(std::max(mean_leverage_, 1e-15) * inverse_rates_);
  }

  // When it is due, the owner of the points zeroes the bettor's lane and calls `restart_bettor`.
  bool bettor_must_restart() const { return stake_.must_restart(); }
  void restart_bettor();

  void rescale(const Eigen::ArrayXd& ratios, double weight_ratio);
  void scale_regrets(double factor);
  void restart(double row_squares);
  void resume(const FitSummary& fit);  // after a restart
  void grow(Index outputs);
  void merge(const Experts& other);
  void transfer(const Archive& archive);

  // Whoever changes M or the points keeps these up to date.
  double theta_dual_squared = 0;  // theta' M^-1 theta
  double residual_squares = 0;    // the least value of the quadratic that lane 0 minimises
  bool must_start_again = false;  // since single precision has lost too much

 private:
  bool has_several_numbers() const { return outputs() > 1 && !family_.classifies(); }
  void resize_scratch();
  Lineup lineup() const;
  Lanes factors() const;
  double measure_curvature(const Example& example, double leverage);
  void differentiate(const OutputLanes& scores, const Example& example, Derivatives& out) const;
  void judge(const double* stale, const Example& example);
  void note_residuals(double weight);
  void follow_level(const Example& example);
  void bet(const double* stored, double leverage, double weight, double* steps);

  Family family_;
  bool has_intercept_;
  Lanes inverse_gains_, inverse_rates_;
  Stake stake_{BettingRule::kOns, 1};
  Lineup lineup_;  // whose factors are those of the last round
  Mixture mixture_;
  Judge judge_;
  Index rounds_ = 0;
  double mean_leverage_ = 0;  // the recent mean of c q / (1 + c q)
  double decay_ = 1, total_weight_ = 0;
  // Of lane 0's standardised residuals: sums of e_t^2 and of e_t e_{t-1}, and the last ones.
  double squares_ = 0, lagged_products_ = 0;
  Vector last_residuals_;
  Vector output_squares_;  // the first sum by output, for several numbers

  // Scratch for one round.
  OutputLanes scores_, probes_;
  Derivatives at_scores_, at_probes_, at_anchor_;
  double curvature_ = 0;
};

}  // namespace varinorm
