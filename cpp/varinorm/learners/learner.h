// Algorithms 1 and 2 for any norm and domain, with the gradient scale h known or learned.
//
// A gradient whose dual length exceeds 1 is shortened to it, and h doubles. What the proof does not
// cover (the part cut off, and all rounds before a restart) enters the bound as its exact regret.
#pragma once

#include <memory>

#include "varinorm/domains/domain.h"
#include "varinorm/learners/certified_learner.h"
#include "varinorm/learners/gradient_scale.h"
#include "varinorm/learners/stake.h"

namespace varinorm {

class Learner final : public CertifiedLearner {
 public:
  // `domain` may be null.
  Learner(std::unique_ptr<Norm> norm, std::unique_ptr<Domain> domain,
          const LearnerOptions& options);

  void point(VectorSpan out) override;
  Vector average() override;
  double regret(const VectorView& u) const override;
  double regret_bound(const VectorView& u) const override;
  std::vector<LearnerState> states() const override;
  void transfer(const Archive& archive) override;

  // Without a domain the point is start + multiplier() * leader(), which a sparse row can read in
  // O(non-zeros).
  double multiplier() { return stake_.multiplier(norm_->theta_dual_squared()); }
  const Vector& leader() { return norm_->leader(); }

 private:
  void play(const Rows& gradients, double* losses, double* points) override;
  double longest_gradient() const override;

  // Each plays previewed rows g / unit, and returns how many.
  Index play_free(std::span<const Outlook> outlooks, const Rows& gradients, double unit,
                  double* losses, double* points);
  Index play_constrained(Outlook outlook, const Rows& gradients, double unit, double* loss,
                         double* point);

  const Projection& projection();
  void book_loss(double loss, double unit);
  void restart();
  Vector covered_gradient_sum() const;

  std::unique_ptr<Norm> norm_;
  std::unique_ptr<Domain> domain_;
  Surrogate surrogate_;
  Vector start_;
  bool has_start_;
  GradientScale scale_;
  Stake stake_;

  Projection projection_;
  bool projected_ = false;
  Vector corrections_;  // theta minus the sum of the true gradients

  // Losses are <g, w - start>.
  double covered_loss_ = 0, exact_loss_ = 0;
  Vector exact_gradient_sum_;
  Vector offset_sum_;  // of w - start, apart from the norm's leader_sum
  Index clipped_ = 0, restarts_ = 0;

  Vector multipliers_, free_point_, gradient_;  // scratch
};

}  // namespace varinorm
