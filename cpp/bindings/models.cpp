#include "bindings/module.h"

namespace varinorm::bindings {

void register_models(pybind11::module_& /*module*/) {}

}  // namespace varinorm::bindings
