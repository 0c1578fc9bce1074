// The rows of a batch fit as Python hands them over: in one piece, or through a function.
#pragma once

#include "bindings/arrays.h"
#include "varinorm/batch/pass.h"

namespace varinorm::bindings {

class HeldRows final : public Shards {
 public:
  HeldRows(const LabelledRows& input, const InterruptCheck& check) : input_(input), check_(check) {}
  void run(Pass& pass) override { pass.add(input_, check_); }

 private:
  const LabelledRows& input_;
  const InterruptCheck& check_;
};

// `measure(request)` returns the sums of all the rows, as `_core.sum_rows` makes them.
class RowsElsewhere final : public Shards {
 public:
  explicit RowsElsewhere(py::handle measure) : measure_(measure) {}
  void run(Pass& pass) override;  // takes the GIL

 private:
  py::handle measure_;
};

}  // namespace varinorm::bindings
