// Giving up and taking the GIL. Once Python has begun to exit, it ends any other thread that asks
// for the GIL by unwinding its stack, which aborts the process inside a destructor. Such a thread
// sleeps instead until the process is gone, as it does by itself from Python 3.14 on.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace varinorm::bindings {

template <class Take>
void take_gil_or_sleep(Take take) {
  try {
    take();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil_or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil() {
    take_gil_or_sleep([&] { state_ = PyGILState_Ensure(); });
  }
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace varinorm::bindings
