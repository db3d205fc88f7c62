#pragma once

// Where each Python shows that a dict or a class has changed. A version never comes back, not even
// for another object at the same address.

#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// Addresses of fields of at most a word.
using Fields = std::vector<const void*>;

// Each appends the fields that make up the version. False if the object has none.
bool LocateClassVersion(PyTypeObject* type, Fields& fields);
bool LocateDictVersion(PyObject* dict, Fields& fields);
// An OrderedDict's order changes without its dict's version.
void LocateOrderVersion(PyObject* ordered_dict, Fields& fields);

// Python 3.11's inlined `instance.name = value` drops the old value first, and changes the version
// of the instance's dict afterwards. A finaliser can run in between.
inline constexpr bool kInstanceDictVersionsLag = PY_MINOR_VERSION == 11;

}  // namespace sotd::native
