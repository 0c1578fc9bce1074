// The library's own threads. Callers split sums by their size alone, never by the thread count, so
// that results repeat to the bit.
#pragma once

#include <array>
#include <numeric>

#include "varinorm/base/types.h"

namespace varinorm {

// The count last set; by default OMP_NUM_THREADS, capped by the CPUs that the process may use.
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

// An order for tasks whose work falls with their number: threads start from both ends, so the
// small tasks go in the middle.
constexpr Index interleaved(Index i, Index count) {
  return 2 * i < count ? 2 * i : 2 * (count - i) - 1;
}

// Adds up task(first, size) over stretches of a vector. Every pass over a long vector is split this
// way, so that each core keeps its stretches cached. A `heavy` task pays for threads sooner.
template <class Task>
auto sum_over_stretches(Index length, const Task& task, bool heavy = false) {
  constexpr Index kMostStretches = 8;
  const Index count = std::min(length / (heavy ? 8192 : 32768), kMostStretches);
  if (count < 2) return task(0, length);
  const Index size = round_up(ceil_div(length, count), 512);
  std::array<decltype(task(0, 0)), kMostStretches> sums;
  parallel_for(count,
               [&](Index i) { sums[i] = task(i * size, std::min(size, length - i * size)); });
  return std::accumulate(sums.begin() + 1, sums.begin() + count, sums[0]);
}

// The same for task(piece), where piece(vector) is its stretch. The task need return nothing.
template <class Task>
auto for_stretches(Index length, const Task& task) {
  return sum_over_stretches(length, [&](Index first, Index size) {
    const auto piece = [=](auto& vector) { return vector.segment(first, size); };
    if constexpr (std::is_void_v<decltype(task(piece))>) {
      task(piece);
      return 0;
    } else {
      return task(piece);
    }
  });
}

}  // namespace varinorm
