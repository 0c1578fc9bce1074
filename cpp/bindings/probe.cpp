// Tells Python which level to import, so it is built without any vector flags.
#include <Python.h>

#include "cpu_level.h"

namespace {

PyObject* highest_level(PyObject*, PyObject*) { return PyUnicode_FromString(highest_cpu_level()); }

PyMethodDef methods[] = {{"highest_level", highest_level, METH_NOARGS, nullptr}, {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_probe", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__probe() { return PyModuleDef_Init(&definition); }
