// Trains a network on kept rows by Adam with decoupled weight decay. The result is the running
// average of its weights at the moment when that did best on the rows held out.
#pragma once

#include "varinorm/base/interrupt.h"
#include "varinorm/basis/network.h"

namespace varinorm {

// The first of the kept rows, in two parts.
struct TrainingRows {
  Index count() const { return std::ssize(learned) + std::ssize(held_out); }

  const KeptRows& kept;
  Index features;
  std::vector<Index> learned, held_out;
};

// It draws about `draws` rows, or fewer once those held out have stopped gaining.
void train(Network& network, const Knots& knots, const TrainingRows& rows, const Family& family,
           Index draws, const InterruptCheck& check);

}  // namespace varinorm
