// The library's own threads. Callers split work by its size alone, never by the thread count, so
// that results repeat to the bit.
#pragma once

#include "varinorm/linalg/types.h"

namespace varinorm {

// The count last set; by default OMP_NUM_THREADS, capped by the CPU affinity.
int num_threads();
void set_num_threads(int count);

namespace detail {
void run_tasks(Index count, void (*call)(const void*, Index), const void* context);
}

// Runs task(0) to task(count - 1) and rethrows the first exception. The caller works from the
// front and the workers from the back, so nobody waits for a worker that has not been scheduled.
template <class Task>
void parallel_for(Index count, const Task& task) {
  if (count == 1) return task(0);
  detail::run_tasks(
      count, [](const void* context, Index i) { (*static_cast<const Task*>(context))(i); }, &task);
}

}  // namespace varinorm
