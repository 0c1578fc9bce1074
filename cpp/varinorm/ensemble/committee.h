// The scalar part of a round of the default model. Eight experts share one matrix
// M = floor + sum c_t x_t x_t', and each moves along the same direction p = M^-1 x:
//
//   seats 0-2  implicit Newton steps with gains 1, 3 and 20;
//   seats 3-5  the same with gains that grow with the stream, so that they follow drift;
//   seat 6     the running average of seat 2, held as (average - seat 2) / decay;
//   seat 7     the paper's learner, held as its leader M^-1 theta.
//
// One mixer blends their points, and a second one adds an intercept that follows recent residuals.
#pragma once

#include "varinorm/ensemble/loss.h"
#include "varinorm/ensemble/mixer.h"
#include "varinorm/features/coordinate_change.h"
#include "varinorm/learners/stake.h"

namespace varinorm {

struct Example {
  double target, weight;
  bool stationary;  // the rows are shuffled, so the latest residuals say nothing about the next
  // Null, or the scores of a projected point. The experts then learn the loss's quadratic
  // expansion about those scores.
  const double* anchor = nullptr;
  bool floor = false;  // not a round: a row that adds to the floor of M, and so pulls towards 0
};

class Committee {
 public:
  static constexpr Index kAveraged = 2, kSlowTracker = 3, kAverage = 6, kBettor = 7;

  // 1 in the seats that take Newton steps, and so hold whole points.
  static Lanes newton_seats() { return 1 - only(kAverage) - only(kBettor); }

  // A model with no intercept follows no levels.
  Committee(const Loss& loss, Index outputs, bool follows_levels);

  Index outputs() const { return levels_.cols(); }
  const Loss& loss() const { return loss_; }

  // The model's coefficient is the dot product of this with the stored ones.
  Lanes blend() const;
  // What it adds to each score besides.
  double level(Index output) const { return (levels_.col(output) * level_mixer_.weights()).sum(); }

  // Plays one row. `stored` has the scores of the stored coefficients, kSeats for each output, and
  // `duals` has x'p for each seat. Writes the model's scores from before the row to `prediction`,
  // and the multiples of p to add to `steps`; the bettor's entry is its slope, to add to theta.
  // Returns c.
  double play(const double* stored, const Lanes& duals, const Example& example, double* prediction,
              double* steps);

  // Gives a tracker a fixed gain instead.
  void fix_gain(Index seat, double gain);

  // theta' M^-1 theta, which the owner of M keeps up to date.
  double& theta_dual_squared() { return theta_dual_squared_; }

  // When it is due, the owner zeroes the bettor's seat and calls `restart_bettor`.
  bool bettor_must_restart() const { return stake_.must_restart(); }
  void restart_bettor();

  Index rounds() const { return static_cast<Index>(rounds_); }
  double curvature_sum() const { return curvature_sum_; }

  void restart(double endowment);
  void grow(Index outputs);
  void take_over(const Committee& other);  // all but the gains
  void merge(const Committee& other, const CoordinateChange& change);
  void transfer(const Archive& archive);

 private:
  void resize_scratch();
  double differentiate(const Example& example, double dual);
  double expand_about_anchor(const Example& example, double dual);
  double shared_curvature(double dual) const;
  void fade_regrets(double slope_squares);
  void follow_levels(const Example& example);
  void bet(const double* stored, double dual, double weight, double* steps);

  Loss loss_;
  bool follows_levels_;
  Stake stake_{BettingRule::kOns, 1};
  Mixer mixer_, level_mixer_;
  Lanes inverse_gains_, inverse_rates_;
  OutputLanes levels_;
  double rounds_ = 0, theta_dual_squared_ = 0, curvature_sum_ = 0;
  double leverage_ = 0;  // the recent mean of c x'p / (1 + c x'p)
  double decay_ = 1;
  // The blend's squared slopes, summed before and since the present epoch began.
  double epoch_start_ = 0, earlier_squares_ = 0, epoch_squares_ = 0;

  OutputLanes experts_, probes_;  // scratch: the scores at which the loss is differentiated
  Derivatives at_experts_, at_probes_;
};

// Two classes have one score s, which becomes (-s / 2, s / 2). New classes start at 0.
// Each output has `width` adjacent columns.
Matrix with_outputs(const MatrixView& values, Index width, Index outputs);

}  // namespace varinorm
