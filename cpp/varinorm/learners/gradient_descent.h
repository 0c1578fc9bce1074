// Projected gradient descent from the origin: w <- P(w - X g). X is a fixed rate, that rate over
// sqrt(sum |g|^2), or a fixed matrix, in whose inverse P then projects.
#pragma once

#include <memory>

#include "varinorm/domains/domain.h"
#include "varinorm/learners/online_learner.h"

namespace varinorm {

class GradientDescent final : public OnlineLearner {
 public:
  struct Rate {
    double number = 1;
    bool adaptive = false;
    bool lazy = false;       // whether steps go on from the point before its projection
    Matrix matrix, inverse;  // empty for a number; the inverse is needed only with a domain
  };

  // `domain` may be null.
  GradientDescent(Index dimension, Rate rate, const Domain* domain);

  void point(VectorSpan out) override { out = projected_point(); }
  double regret(const VectorView& u) const override;
  void transfer(const Archive& archive) override;

 private:
  void play(const Rows& gradients, double* losses, double* points) override;
  const Vector& projected_point();

  Rate rate_;
  std::unique_ptr<Domain> domain_;
  std::unique_ptr<Metric> metric_;
  Vector free_point_, point_, gradient_sum_;  // point_ is used only with a domain
  bool projected_ = false;
  double loss_ = 0, root_sum_squares_ = 0;
  Matrix rows_, steps_;  // scratch: a block of gradients, and X times each
};

}  // namespace varinorm
