// What every learner of linear losses offers: points, rounds and regret.
#pragma once

#include <limits>

#include "varinorm/base/archive.h"
#include "varinorm/base/interrupt.h"
#include "varinorm/base/rows.h"

namespace varinorm {

class OnlineLearner {
 public:
  explicit OnlineLearner(Index dimension) : dimension_(dimension) {}
  virtual ~OnlineLearner() = default;

  Index dimension() const { return dimension_; }
  Index rounds() const { return rounds_; }

  // The point to play now.
  virtual void point(VectorSpan out) = 0;

  // Checks every row, then plays them as successive rounds. losses[t] gets <g_t, w_t>, and row t of
  // `points`, unless null, gets w_t. A later failure keeps the rounds completed.
  void run(const Rows& gradients, double* losses, double* points, const InterruptCheck& check = {});

  // The sum of <g_t, w_t - u>.
  virtual double regret(const VectorView& u) const = 0;

  virtual void transfer(const Archive& archive) { archive.field("rounds", rounds_); }

 protected:
  // Plays the first few rows, at least one, and adds them to rounds_. On entry `losses` holds
  // their Euclidean lengths.
  virtual void play(const Rows& gradients, double* losses, double* points) = 0;

  // A longer gradient is refused.
  virtual double longest_gradient() const { return std::numeric_limits<double>::max(); }
  virtual const char* limit_name() const { return "lipschitz="; }

  Index rounds_ = 0;

 private:
  Index dimension_;
};

// Refuses a vector of the wrong size, or with an entry that is not finite.
void check_vector(const VectorView& values, Index dimension, const char* name);

}  // namespace varinorm
