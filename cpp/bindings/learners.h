// The Python side of any learner: the core object, and the guard that its calls go through.
#pragma once

#include <memory>

#include "bindings/guard.h"
#include "varinorm/learners/factory.h"

namespace varinorm::bindings {

struct GuardedLearner {
  // `row_flops` is a rough cost of one round, beyond reading its gradient.
  GuardedLearner(std::unique_ptr<OnlineLearner> core, double row_flops)
      : core(std::move(core)), row_flops(row_flops) {}

  std::unique_ptr<OnlineLearner> core;
  double row_flops;
  Guard guard;
};

// What a norm object hands to `Learner`: a maker of fresh norms.
struct NormMaker {
  std::function<std::unique_ptr<Norm>(Index)> make;
};

}  // namespace varinorm::bindings
