#pragma once

// Which fields in memory decide what a read finds.

#include "client_py/native/facts/pinning/versions.h"
#include "client_py/native/facts/reads.h"

namespace sotd::native {

// Appends fields such that, while they are unchanged, the read of whatever objects lie at the
// operands' addresses finds an object at the same address, or an equal one if it makes its result.
// Each field stays valid while those before it are unchanged. False if no fields can tell.
//
// The descriptor of a Read::kField is not among what they vouch for.
bool LocateEvidence(Read read, Objects operands, PyObject* key, Fields& fields);

// The same, for the object's class and so for its layout.
bool LocateClassOf(PyObject* object, Fields& fields);

}  // namespace sotd::native
