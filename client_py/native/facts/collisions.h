#pragma once

#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// Whether looking up `key` in a dict or set could run Python code: the `__eq__` of another key that
// has the same hash. It follows CPython's probes, and compares nothing.
bool CollidesWithPython(PyObject* table, PyObject* key);

// The entries that the lookup of a key with this hash may look at, in order.
std::vector<const setentry*> ProbesOf(const PySetObject& set, Py_hash_t hash);

// What a read finds in place of such an item: the class `sotd._native.Undecided`. It passes no test
// but that for itself.
inline PyObject* undecided_item = nullptr;

void AddUndecided(PyObject* module);

}  // namespace sotd::native
