// Algorithms 1 and 2 for any norm and domain, with the gradients' scale known or learned.
//
// A gradient whose dual length exceeds 1 is shortened to it, and the scale rises. What the proof
// does not cover (the part cut off, and all rounds before a restart) enters the bound as its exact
// regret.
#pragma once

#include <memory>

#include "varinorm/domains/domain.h"
#include "varinorm/learners/certified_learner.h"
#include "varinorm/learners/coordinate_scales.h"
#include "varinorm/learners/drop_watch.h"
#include "varinorm/learners/gradient_scale.h"
#include "varinorm/learners/point_means.h"
#include "varinorm/learners/stake.h"

namespace varinorm {

class Learner final : public CertifiedLearner {
 public:
  // `domain` may be null.
  Learner(std::unique_ptr<Norm> norm, std::unique_ptr<Domain> domain,
          const LearnerOptions& options);

  void point(VectorSpan out) override;
  Vector average() override;
  Vector estimate() override;
  double regret(const VectorView& u) const override;
  double regret_bound(const VectorView& u) const override;
  std::vector<LearnerState> states() const override;
  void transfer(const Archive& archive) override;

  // Without a domain the point is start() + multiplier() * leader().
  const Vector& start() const { return start_; }
  double multiplier() { return stake_.multiplier(norm_->theta_dual_squared()); }
  const Vector& leader() { return norm_->leader(); }

 private:
  static constexpr double kMostShare = 1e20;  // for stake_share_, so that wealth stays finite

  void play(const Rows& gradients, double* losses, double* points) override;
  double longest_gradient() const override;

  // Each plays previewed rows g / unit, and returns how many.
  Index play_free(std::span<const Outlook> outlooks, const Rows& gradients, double unit,
                  double* losses, double* points);
  Index play_constrained(Outlook outlook, const Rows& gradients, double unit, double* loss,
                         double* point);

  const Projection& projection();
  void unconstrained_point(VectorSpan out);
  void book_loss(double loss, double unit);
  void adopt_first_scale(const Rows& gradients, double length);
  Index rows_to_offer(const Rows& gradients, const double* lengths) const;
  void raise_scale(const Rows& gradients, double length);
  bool outgrown(const Stake& stake, Index round) const;
  void restart_if_due(double length);
  void close_window();
  Vector recent_offset() const;
  void move_start(const Vector& point);
  void restart(double wealth);
  double expected_length() const { return coordinate_scales_ ? ceiling_ / 2 : 1; }
  double first_wealth() const { return endowment_ * (wealth_given_ ? expected_length() : 1); }
  void endow(double wealth);
  Vector covered_gradient_sum() const;

  std::unique_ptr<Norm> norm_;
  std::unique_ptr<Domain> domain_;
  Surrogate surrogate_;
  Vector start_;
  bool has_start_, moved_ = false;
  GradientScale scale_;
  std::optional<CoordinateScales> coordinate_scales_;
  double ceiling_;         // in units of h: a longer gradient raises the scale
  Index calm_rounds_ = 0;  // since one was shortened
  bool follows_drops_;
  DropWatch drop_watch_;
  BettingRule rule_;
  bool wealth_given_;
  bool seeks_wealth_;                   // it starts with next to none
  double endowment_, stake_share_ = 1;  // their product is the wealth at the last restart
  Stake stake_;
  Index began_ = 0;  // the round of that restart

  Projection projection_;
  bool projected_ = false;
  Vector corrections_;  // theta minus the sum of the true gradients

  // Losses are <g, w - start>.
  double covered_loss_ = 0, exact_loss_ = 0;
  Vector exact_gradient_sum_;
  PointMeans means_;
  Index clipped_ = 0, restarts_ = 0;

  Vector multipliers_, free_point_, gradient_;  // scratch
};

}  // namespace varinorm
