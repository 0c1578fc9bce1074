// The one-dimensional learner on its own: a bettor that starts again after a loss at its cap, and
// keeps the sums that its regret needs.
#pragma once

#include <cmath>
#include <stdexcept>

#include "varinorm/learners/bettor.h"
#include "varinorm/learners/gradient_scale.h"
#include "varinorm/learners/online_learner.h"

namespace varinorm {

class CoinBettor {
 public:
  CoinBettor(BettingRule rule, double wealth) : bettor_(rule, wealth) {
    if (!(wealth >= 1e-100 && wealth <= 1e100)) {
      throw std::invalid_argument(
          message("wealth must be positive, from 1e-100 to 1e100, got ", wealth));
    }
  }

  const Bettor& bettor() const { return bettor_; }
  Index rounds() const { return rounds_; }

  // Checks every gradient, and then replaces each by its loss.
  void run(VectorSpan gradients) {
    for (Index t = 0; t < gradients.size(); ++t) {
      if (std::abs(gradients[t]) <= kLengthSlack) continue;
      throw std::invalid_argument(
          message("the gradient at row ", t, " is ", gradients[t],
                  ", outside [-1, 1]; for an unknown scale use Learner(1, 'euclidean')"));
    }
    for (double& gradient : gradients) {
      const double loss = gradient * bettor_.bet();
      bettor_.settle(gradient);
      loss_ += loss;
      gradient_sum_ += gradient;
      gradient = loss;
      if (!bettor_.must_restart()) continue;
      bettor_.reset();
      exact_loss_ = loss_;
      exact_gradient_sum_ = gradient_sum_;
    }
    rounds_ += gradients.size();
  }

  double regret(double u) const { return loss_ - gradient_sum_ * checked(u); }
  double regret_bound(double u) const {
    return bettor_.regret_bound(std::abs(checked(u))) + exact_loss_ - exact_gradient_sum_ * u;
  }

  void transfer(const Archive& archive) {
    bettor_.transfer(archive.section("bettor"));
    archive.field("rounds", rounds_);
    archive.field("loss", loss_);
    archive.field("gradient_sum", gradient_sum_);
    archive.field("exact_loss", exact_loss_);
    archive.field("exact_gradient_sum", exact_gradient_sum_);
  }

 private:
  static double checked(double u) {
    if (!std::isfinite(u)) throw std::invalid_argument(message("u must be finite, got ", u));
    return u;
  }

  Bettor bettor_;
  Index rounds_ = 0;
  double loss_ = 0, gradient_sum_ = 0;
  double exact_loss_ = 0, exact_gradient_sum_ = 0;  // up to the last restart
};

}  // namespace varinorm
