// AdaGrad with a rate (Duchi, Hazan and Singer 2011, the primal-dual form): it plays the argmin
// over the domain of <theta, w> + w' M w / (2 rate), which is the projection in M of -rate * M^-1
// theta.
#pragma once

#include <memory>

#include "varinorm/domains/domain.h"
#include "varinorm/learners/online_learner.h"
#include "varinorm/norms/norm.h"

namespace varinorm {

class AdaGrad final : public OnlineLearner {
 public:
  // M is (I + G)^1/2 if `full`, else (I + diag G)^1/2. `domain` may be null.
  AdaGrad(Index dimension, double rate, const Domain* domain, bool full);

  void point(VectorSpan out) override;
  double regret(const VectorView& u) const override;
  void transfer(const Archive& archive) override;

 private:
  void play(const Rows& gradients, double* losses, double* points) override;
  // G must stay finite.
  double longest_gradient() const override { return 1e100; }
  const char* limit_name() const override { return "the limit of "; }
  const Vector& projected_point();

  double rate_;
  std::unique_ptr<Domain> domain_;
  std::unique_ptr<Norm> norm_;
  Vector point_;  // used only with a domain
  bool projected_ = false;
  double loss_ = 0;
};

}  // namespace varinorm
