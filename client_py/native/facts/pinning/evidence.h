#pragma once

// Which fields in memory decide what a read finds.

#include "client_py/native/facts/pinning/versions.h"
#include "client_py/native/facts/reads.h"

namespace sotd::native {

// Appends fields such that, while they are unchanged, the read of whatever objects lie at the
// operands' addresses finds an object at the same address, or an equal one if it makes its result.
// Each field stays valid while those before it are unchanged. False if no fields can tell.
//
// They vouch neither for the descriptor of a Read::kField, nor for the callee of a Read::kCall. The
// strings that are appended to `kept` must stay alive, so that no others take their addresses.
bool LocateEvidence(Read read, Objects operands, PyObject* key, Fields& fields,
                    std::vector<Ref>& kept);

// The same, for the object's class and so for its layout.
bool LocateClassOf(PyObject* object, Fields& fields);

}  // namespace sotd::native
