#include "bindings/passes.h"

#include "bindings/guard.h"
#include "bindings/labelled.h"
#include "bindings/module.h"
#include "varinorm/basis/expansion.h"

namespace varinorm::bindings {
namespace {

std::unique_ptr<Pass> requested_pass(const py::dict& request) {
  return ExpandingPass::requested(SavedFields(request).archive());
}

void add_saved_sums(Pass& pass, const py::dict& sums) {
  pass.add_sums(SavedFields(sums).archive());
}

py::dict saved_sums(Pass& pass) {
  Archive::Fields fields;
  pass.save_sums(Archive::saving_to(fields));
  return fields_to_dict(std::move(fields));
}

py::dict sum_rows(const py::dict& request, const py::iterable& batches, Index shard) {
  const auto pass = requested_pass(request);
  pass->position = shard << 36;
  Guard guard;
  for (const py::handle item : batches) {
    const auto batch = item.cast<py::tuple>();
    const PythonLabelledRows input(batch[0], batch[1], batch[2]);
    guard.run(INFINITY, [&](const InterruptCheck& check) { pass->add(*input, check); });
  }
  return saved_sums(*pass);
}

py::dict join_sums(const py::dict& request, const py::iterable& parts) {
  const auto pass = requested_pass(request);
  for (const py::handle sums : parts) add_saved_sums(*pass, sums.cast<py::dict>());
  return saved_sums(*pass);
}

}  // namespace

void RowsElsewhere::run(Pass& pass) {
  Archive::Fields fields;
  pass.save_request(Archive::saving_to(fields));
  const py::gil_scoped_acquire held;
  add_saved_sums(pass, measure_(fields_to_dict(std::move(fields))));
}

void register_passes(py::module_& module) {
  using py::arg;
  module.def("sum_rows", &sum_rows, arg("request"), arg("batches"), arg("shard") = 0,
             "One pass of a batch fit over (X, y, weights) tuples, the same in every pass.");
  module.def("join_sums", &join_sums, arg("request"), arg("parts"), "The sums of several shards.");
}

}  // namespace varinorm::bindings
