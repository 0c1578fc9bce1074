// One caller at a time on a core object, with the GIL released and Ctrl-C heard in long calls.
#pragma once

#include <pybind11/pybind11.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "bindings/arrays.h"
#include "varinorm/base/interrupt.h"
#include "varinorm/base/system.h"

namespace varinorm::bindings {

class Guard {
 public:
  // Returns job(check), run under the lock. `flops` is a rough size: a short job keeps the GIL,
  // which may take milliseconds to win back. The job must not touch Python objects.
  template <class Job>
  auto run(double flops, Job&& job) {
    if (owner_ == std::this_thread::get_id()) {
      throw std::runtime_error("this object is in the middle of a call, and cannot be re-entered");
    }
    if (forks_ != forks()) check_after_fork();
    std::optional<py::gil_scoped_release> released;
    std::unique_lock lock(mutex_, std::try_to_lock);
    const bool is_long = flops > kLongCall;
    // The lock's holder may need the GIL, so nobody waits for the lock while holding it.
    if (is_long || !lock) released.emplace();
    if (!lock) lock.lock();
    const Ownership ownership(owner_);
    return job(is_long ? signal_check() : InterruptCheck());
  }

  // A short job that takes no check.
  template <class Job>
  auto run(Job&& job) {
    return run(0, [&](const InterruptCheck&) { return job(); });
  }

  // Saving and loading anything with a `transfer` method.
  template <class Object>
  py::dict export_state(Object& object) {
    Archive::Fields fields;
    run([&] { object.transfer(Archive::saving_to(fields)); });
    return fields_to_dict(std::move(fields));
  }

  template <class Object>
  void import_state(Object& object, const py::dict& arrays) {
    const SavedFields fields(arrays);
    run([&] { object.transfer(fields.archive()); });
  }

 private:
  static constexpr double kLongCall = 5e5;

  struct Ownership {
    explicit Ownership(std::atomic<std::thread::id>& owner) : owner(owner) {
      owner.store(std::this_thread::get_id(), std::memory_order_relaxed);
    }
    ~Ownership() { owner.store({}, std::memory_order_relaxed); }
    std::atomic<std::thread::id>& owner;
  };

  // How many forks lie between the first process and this one. The GIL guards it.
  static int forks() {
    static int count = (after_fork([] { ++count; }), 0);
    return count;
  }

  // A thread that held the lock at a fork does not exist in the child, and left its work half done.
  void check_after_fork() {
    if (!std::unique_lock(mutex_, std::try_to_lock)) {
      throw std::runtime_error(
          "this process was forked while another thread was using this object, so its copy here "
          "is incomplete; fork between calls, or start processes with 'spawn'");
    }
    forks_ = forks();
  }

  static InterruptCheck signal_check() {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kInterval{50};
    // Checks may come every few nanoseconds or seconds apart, so the clock is read less often for
    // as long as they are quick.
    return [=, due = Clock::now() + kInterval, read = Clock::now(), skip = 0, left = 0]() mutable {
      if (left-- > 0) return;
      const auto now = Clock::now();
      left = skip = now - read < std::chrono::microseconds(20) ? std::min(2 * skip + 1, 15) : 0;
      read = now;
      if (now < due) return;
      const py::gil_scoped_acquire held;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      due = Clock::now() + kInterval;
    };
  }

  int forks_ = forks();
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
};

}  // namespace varinorm::bindings
