// Several unconstrained learners on the same gradients, playing start + sum (w_i - start). Each has
// constant regret against the start, so the sum has the least of their bounds, plus constants.
#pragma once

#include <memory>

#include "varinorm/learners/learner.h"

namespace varinorm {

class CombinedLearner final : public CertifiedLearner {
 public:
  // The norms share the wealth equally.
  CombinedLearner(std::vector<std::unique_ptr<Norm>> norms, const LearnerOptions& options);

  void point(VectorSpan out) override;
  Vector average() override;
  Vector estimate() override;
  double regret(const VectorView& u) const override;
  double regret_bound(const VectorView& u) const override;
  std::vector<LearnerState> states() const override;
  void transfer(const Archive& archive) override;

 private:
  void play(const Rows& gradients, double* losses, double* points) override;
  double longest_gradient() const override { return longest_; }

  std::vector<std::unique_ptr<Learner>> parts_;  // each starts at the origin
  Vector start_, origin_;
  double longest_;
};

}  // namespace varinorm
