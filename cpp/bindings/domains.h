// The bindings of sets, norm objects and the simpler learners, and what they share.
#pragma once

#include "bindings/arrays.h"

namespace varinorm::bindings {

void register_norms(py::module_& module);
void register_baselines(py::module_& module);

// What a user's function returned, which must be `dimension` finite numbers. Needs the GIL.
Vector returned_vector(py::handle result, Index dimension, const char* name);

// A Python object that the core may copy and destroy without the GIL.
std::shared_ptr<py::object> share(py::object object);

}  // namespace varinorm::bindings
