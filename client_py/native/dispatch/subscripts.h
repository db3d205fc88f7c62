#pragma once

// Python runs signal handlers after a call, and not after a subscript. So generated code calls this
// module by subscripts of its classes, wherever a handler's exception would lose the user's frames.

#include "client_py/native/python.h"

namespace sotd::native {

// The slot of a class for which `Class[key]` is `kFunction(Class, key)`. A static one is quicker,
// and gets no class.
template <PyCFunction kFunction, int kBinding = METH_STATIC>
PyType_Slot SubscriptSlot() {
  static PyMethodDef methods[] = {{"__class_getitem__", kFunction, METH_O | kBinding}, {}};
  return {Py_tp_methods, methods};
}

// Adds a class that has nothing but that subscript. `name` is qualified, and lives forever.
template <PyCFunction kFunction>
void AddSubscript(PyObject* module, const char* name) {
  PyType_Slot slots[] = {SubscriptSlot<kFunction>(), {}};
  PyType_Spec spec = {name, 0, 0, Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  const Ref type = Ref::Checked(PyType_FromSpec(&spec));
  if (PyModule_AddType(module, AsType(type.get())) < 0) throw PythonError();
}

}  // namespace sotd::native
