#pragma once

#include <functional>

namespace varinorm {

// Called between the pieces of a long job, while the state is valid. It throws to stop the job.
using InterruptCheck = std::function<void()>;

}  // namespace varinorm
