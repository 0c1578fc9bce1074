#pragma once

#include <pybind11/pybind11.h>

namespace varinorm::bindings {

void register_linalg(pybind11::module_& module);
void register_learners(pybind11::module_& module);
void register_domains(pybind11::module_& module);
void register_models(pybind11::module_& module);
void register_passes(pybind11::module_& module);
void register_tokens(pybind11::module_& module);
void register_libsvm(pybind11::module_& module);
void register_named_rows(pybind11::module_& module);

}  // namespace varinorm::bindings
