// The Python side of a linear model: the core object, and the guard that its calls go through.
#pragma once

#include "bindings/guard.h"
#include "varinorm/models/linear_model.h"

namespace varinorm::bindings {

struct GuardedModel {
  GuardedModel(Index features, Index classes, ModelOptions options)
      : core(features, classes, std::move(options)) {}

  // A rough cost of learning one row, beyond reading it.
  double row_flops() const {
    const auto width = static_cast<double>(core.features());
    const bool sparse = core.layout() == Layout::kDiagonal && core.options().mixes();
    return 1000 + (sparse ? 0 : 3 * width * width);
  }

  LinearModel core;
  Guard guard;
};

}  // namespace varinorm::bindings
