#include "varinorm/base/pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "varinorm/base/system.h"

namespace varinorm {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the gap between two rounds, short enough to leave the core to others.
constexpr std::chrono::microseconds kSpin{150};

int default_threads() {
  const int cores = usable_cores();
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const int asked = setting ? std::atoi(setting) : 0;
  return std::max(1, asked > 0 ? std::min(asked, cores) : cores);
}

// A condition that is polled briefly before its waiter sleeps.
class Signal {
 public:
  template <class Ready>
  void wait(Ready ready) {
    for (const auto deadline = Clock::now() + kSpin; Clock::now() < deadline;) {
      for (int poll = 0; poll < 512; ++poll) {
        if (ready()) return;
      }
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);  // a sleeper that has counted itself is now waiting
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_{0};
};

class Pool {
 public:
  // False, with nothing done, while the pool serves another call.
  bool try_run(int threads, Index count, void (*call)(const void*, Index), const void* context) {
    if (busy_.exchange(true)) return false;
    wanted_ = threads - 1;
    hire();
    call_ = call;
    context_ = context;
    unfinished_ = count;
    unclaimed_ = Range{0, static_cast<std::int32_t>(count)};
    posted_.notify();
    while (run_one(true)) {
    }
    finished_.wait([this] { return unfinished_ == 0; });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    failed_ = false;
    busy_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  struct alignas(8) Range {
    std::int32_t front, back;
  };

  void hire() {
    try {
      for (; hired_ < wanted_; ++hired_) std::thread(&Pool::work, this, hired_).detach();
    } catch (const std::system_error&) {
      // Out of threads: the caller does the work.
    }
  }

  void work(int rank) {
    for (;;) {
      posted_.wait([&] {
        const Range range = unclaimed_;
        return range.front < range.back && rank < wanted_;
      });
      while (run_one(false)) {
      }
    }
  }

  bool run_one(bool from_front) {
    Range range = unclaimed_;
    do {
      if (range.front == range.back) return false;
    } while (!unclaimed_.compare_exchange_weak(
        range, Range{range.front + from_front, range.back - !from_front}));
    try {
      call_(context_, from_front ? range.front : range.back - 1);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    if (--unfinished_ == 0) finished_.notify();
    return true;
  }

  alignas(64) std::atomic<Range> unclaimed_{Range{0, 0}};
  void (*call_)(const void*, Index) = nullptr;
  const void* context_ = nullptr;
  std::atomic<int> wanted_{0};
  alignas(64) std::atomic<Index> unfinished_{0};
  alignas(64) std::atomic<bool> busy_{false}, failed_{false};
  std::exception_ptr failure_;
  int hired_ = 0;
  Signal posted_, finished_;
};

// Never destroyed, since its workers outlive main. A forked child has none, and starts afresh.
Pool*& pool() {
  static Pool* current = [] {
    after_fork([] { pool() = new Pool; });
    return new Pool;
  }();
  return current;
}

std::atomic<int> thread_count{0};

}  // namespace

int num_threads() {
  if (thread_count == 0) thread_count = default_threads();
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1) throw std::invalid_argument(message("n must be at least 1, got ", count));
  thread_count = count;
}

void detail::run_tasks(Index count, void (*call)(const void*, Index), const void* context) {
  const int threads = static_cast<int>(std::min<Index>(num_threads(), count));
  if (threads > 1 && pool()->try_run(threads, count, call, context)) return;
  for (Index i = 0; i < count; ++i) call(context, i);
}

}  // namespace varinorm
