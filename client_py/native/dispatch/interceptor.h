#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Adds `sotd._native.Interceptor`, once the module has `Dispatcher`.
void AddInterceptors(PyObject* module);

}  // namespace sotd::native
