// Which vector levels this CPU can run. Built without any vector flags, and kept tiny.
#include <Python.h>

namespace {

PyObject* highest_level(PyObject*, PyObject*) {
  const char* level = "baseline";
#ifdef __x86_64__
  // Each test covers the operating system's support for the registers too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd");
    level = wide ? "v4" : "v3";
  }
#endif
  return PyUnicode_FromString(level);
}

PyMethodDef methods[] = {{"highest_level", highest_level, METH_NOARGS, nullptr}, {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_probe", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__probe() { return PyModuleDef_Init(&definition); }
