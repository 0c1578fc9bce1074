#include "varinorm/learners/online_learner.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/learners/gradient_scale.h"

namespace varinorm {

void check_vector(const VectorView& values, Index dimension, const char* name) {
  if (values.size() != dimension) {
    throw std::invalid_argument(
        message(name, " has ", values.size(), " entries, but the dimension is ", dimension));
  }
  for (Index i = 0; i < dimension; ++i) {
    if (std::isfinite(values[i])) continue;
    throw std::invalid_argument(message(name, " has ", values[i], " at entry ", i));
  }
}

void OnlineLearner::run(const Rows& gradients, double* losses, double* points,
                        const InterruptCheck& check) {
  if (gradients.width() != dimension_) {
    throw std::invalid_argument(message("a gradient has ", gradients.width(),
                                        " columns, but the dimension is ", dimension_));
  }
  const Index count = gradients.count();
  const double longest = longest_gradient();
  for (Index t = 0; t < count; ++t) {
    const double length = losses[t] = gradients.checked_length(t, "the gradient");
    if (std::isinf(length)) {
      throw std::invalid_argument(message("the gradient at row ", t, " is too long for float64"));
    }
    if (length > longest * kLengthSlack) {
      throw std::invalid_argument(message("the gradient at row ", t, " has length ", length,
                                          ", above ", limit_name(), longest));
    }
    if (check && t % 64 == 63) check();
  }
  const Index first_round = rounds_;
  for (Index done = 0; done < count; done = rounds_ - first_round) {
    if (check && done > 0) check();
    play(gradients.slice(done, count - done), losses + done,
         points ? points + done * dimension_ : nullptr);
  }
}

}  // namespace varinorm
