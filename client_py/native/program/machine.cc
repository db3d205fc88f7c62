#include "client_py/native/program/machine.h"

#include <sys/statfs.h>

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

struct Features {
  int vector_bits = 128;
  bool has_bfloat16_dot_products = false;
  bool has_amx = false;
};

// GCC 12's __builtin_cpu_supports knows only Intel and AMD, and finds nothing on Hygon or Zhaoxin.
Features ReadFeatures() {
  Features features;
#if defined(__x86_64__)
  struct Leaf {
    Leaf(unsigned leaf, unsigned part) { __get_cpuid_count(leaf, part, &a, &b, &c, &d); }
    unsigned a = 0, b = 0, c = 0, d = 0;
  };
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  if (!has(Leaf(1, 0).c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE)) return features;
  unsigned saved = 0;  // The registers that the system saves for each thread.
  asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  constexpr unsigned kAvxRegisters = 0x6;
  constexpr unsigned kAvx512Registers = 0xe0;
  constexpr unsigned kAmxBfloat16 = 1U << 22;
  const Leaf extended(7, 0);
  if (!has(saved, kAvxRegisters) || !has(extended.b, bit_AVX2 | bit_BMI | bit_BMI2))
    return features;
  features.vector_bits = 256;
  if (has(saved, kAvx512Registers) &&
      has(extended.b, bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ | bit_AVX512CD)) {
    features = {512, has(Leaf(7, 1).a, bit_AVX512BF16), has(extended.d, kAmxBfloat16)};
  }
#endif
  return features;
}

PyObject* VectorBits(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyLong_FromLong(ReadFeatures().vector_bits);
}

PyObject* Bfloat16Units(PyObject* /*module*/, PyObject* /*unused*/) {
  const Features features = ReadFeatures();
  return Py_BuildValue("NN", PyBool_FromLong(static_cast<int>(features.has_bfloat16_dot_products)),
                       PyBool_FromLong(static_cast<int>(features.has_amx)));
}

PyObject* FileSystemOf(PyObject* /*module*/, PyObject* path) {
  const char* text = PyBytes_AsString(path);
  if (text == nullptr) return nullptr;
  struct statfs disk {};
  if (statfs(text, &disk) != 0) return PyErr_SetFromErrno(PyExc_OSError);
  return PyLong_FromLong(static_cast<int32_t>(disk.f_type));
}

}  // namespace

void AddMachineQueries(PyObject* module) {
  static PyMethodDef functions[] = {{"has_onednn", HasOneDnn, METH_NOARGS},
                                    {"file_system_of", FileSystemOf, METH_O},
                                    {"vector_bits", VectorBits, METH_NOARGS},
                                    {"bfloat16_units", Bfloat16Units, METH_NOARGS},
                                    {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native
