// The rows of a batch fit that Python hands over through a function.
#pragma once

#include "bindings/arrays.h"
#include "varinorm/batch/pass.h"

namespace varinorm::bindings {

// `measure(request)` returns the sums of all the rows, as `_core.sum_rows` makes them.
class RowsElsewhere final : public Shards {
 public:
  explicit RowsElsewhere(py::handle measure) : measure_(measure) {}
  void run(Pass& pass) override;  // takes the GIL

 private:
  py::handle measure_;
};

}  // namespace varinorm::bindings
