#pragma once

#include <pybind11/pybind11.h>

namespace varinorm::bindings {

void register_named_rows(pybind11::module_& module);

}  // namespace varinorm::bindings
