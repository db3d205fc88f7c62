#include "client_py/native/program/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "client_py/native/program/onednn/primitive.h"

namespace sotd::native {
namespace {

PyObject* HasOneDnn(PyObject* /*module*/, PyObject* /*unused*/) {
  if constexpr (onednn::kIsBuilt) {
    if (onednn::IsAvailable()) Py_RETURN_TRUE;
  }
  Py_RETURN_FALSE;
}

PyObject* VectorBits(PyObject* /*module*/, PyObject* /*unused*/) {
#if defined(__x86_64__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd");
  if (v3) return PyLong_FromLong(v4 ? 512 : 256);
#endif
  return PyLong_FromLong(128);
}

PyObject* Bfloat16Units(PyObject* /*module*/, PyObject* /*unused*/) {
  bool has_dot_products = false;
  bool has_amx = false;
#if defined(__x86_64__)
  has_dot_products = __builtin_cpu_supports("avx512bf16");
  constexpr unsigned kAmxBfloat16 = 1U << 22;
  unsigned ignored = 0;
  unsigned features = 0;
  has_amx = __get_cpuid_count(7, 0, &ignored, &ignored, &ignored, &features) != 0 &&
            (features & kAmxBfloat16) != 0;
#endif
  return Py_BuildValue("NN", PyBool_FromLong(static_cast<int>(has_dot_products)),
                       PyBool_FromLong(static_cast<int>(has_amx)));
}

}  // namespace

void AddMachineQueries(PyObject* module) {
  static PyMethodDef functions[] = {{"has_onednn", HasOneDnn, METH_NOARGS},
                                    {"vector_bits", VectorBits, METH_NOARGS},
                                    {"bfloat16_units", Bfloat16Units, METH_NOARGS},
                                    {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native
