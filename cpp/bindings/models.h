// The Python side of a linear model: the core object, and the guard that its calls go through.
#pragma once

#include "bindings/guard.h"
#include "varinorm/models/linear_model.h"

namespace varinorm::bindings {

// Another thread may be growing the model, so its shape is read only under the lock.
struct GuardedModel {
  GuardedModel(Index features, Index classes, ModelOptions options)
      : core(features, classes, std::move(options)) {
    note_shape();
  }

  // To be called under the lock, whenever the shape may have changed.
  void note_shape() {
    const auto width = static_cast<double>(core.features());
    const bool sparse = core.layout() == Layout::kDiagonal && core.options().mixes();
    row_flops = 1000 + (sparse ? 0 : 3 * width * width);
    bytes = 8 * state_doubles(core.options(), core.layout(), core.features(), core.outputs());
  }

  LinearModel core;
  Guard guard;
  // Rough sizes, which need no lock: of learning one row beyond reading it, and of the state.
  std::atomic<double> row_flops, bytes;
};

}  // namespace varinorm::bindings
