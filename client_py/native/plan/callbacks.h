#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Calls a function of `sotd._backends.callbacks`: what is better said in Python.
template <typename... Objects>
Ref CallBack(const char* name, Objects*... arguments) {
  // Not a guarded static: its lock would be held while the import lets go of the GIL.
  static PyObject* module = nullptr;
  if (module == nullptr)
    module = Ref::Checked(PyImport_ImportModule("sotd._backends.callbacks")).release();
  return Ref::Checked(
      Yielding(PyObject_CallFunctionObjArgs, Attribute(module, name).get(), arguments..., nullptr));
}

}  // namespace sotd::native
