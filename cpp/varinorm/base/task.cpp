#include "varinorm/base/task.h"

#include <stdexcept>

namespace varinorm {

void Task::refuse(double target, Index row) const {
  if (!std::isfinite(target)) {
    throw std::invalid_argument(
        message("y has ", std::isnan(target) ? "NaN" : "infinity", " at row ", row));
  }
  throw std::invalid_argument(
      message("y has ", target, " at row ", row,
              classifies() ? message(", which is not a class from 0 to ", classes - 1)
              : least > 0 ? ", but the Gamma loss needs positive targets; 'tweedie' takes zeros too"
                          : ", but a loss for counts and amounts takes no negative target"));
}

}  // namespace varinorm
