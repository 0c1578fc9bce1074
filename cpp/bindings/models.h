// The Python side of a linear model: the core object, and the guard that its calls go through.
#pragma once

#include "bindings/guard.h"
#include "varinorm/models/linear_model.h"

namespace varinorm::bindings {

// Another thread may be growing the model, so its shape is read only under the lock.
struct GuardedModel {
  GuardedModel(Index features, Index classes, ModelOptions options)
      : owned(LinearModel::make(features, classes, std::move(options))), core(*owned) {
    note_shape();
  }

  // To be called under the lock, whenever the shape may have changed.
  void note_shape() {
    const Shape shape = core.shape();
    const auto width = static_cast<double>(shape.block);
    row_flops.store(1000 + 3 * width * width, std::memory_order_relaxed);
    read_flops.store(core.options().solves() * width * width * width, std::memory_order_relaxed);
  }

  std::unique_ptr<LinearModel> owned;
  LinearModel& core;
  Guard guard;
  // Rough sizes, which need no lock: of learning one row beyond reading it, and of reading the
  // model.
  std::atomic<double> row_flops, read_flops;
};

}  // namespace varinorm::bindings
