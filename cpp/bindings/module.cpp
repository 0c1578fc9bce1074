#include "bindings/module.h"

#include "varinorm/base/pool.h"

PYBIND11_MODULE(VARINORM_MODULE, module) {
  using namespace varinorm::bindings;
  module.def("num_threads", &varinorm::num_threads, "The most threads that a call will use.");
  module.def("set_num_threads", &varinorm::set_num_threads, pybind11::arg("n"),
             "Use at most n threads from now on, in the whole process.");
  register_linalg(module);
  register_learners(module);
  register_domains(module);
  register_models(module);
  register_passes(module);
  register_tokens(module);
  register_libsvm(module);
  register_named_rows(module);
}
