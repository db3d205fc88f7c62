#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Adds what guards need, and only CPython's own structures can give:
//
// `clone_set(set)`: a copy with the very same table, so that it goes on to have the same order.
// `result_in_link(link)`: what an entry of a bounded `lru_cache` holds, without counting a hit.
void AddLayouts(PyObject* module);

}  // namespace sotd::native
