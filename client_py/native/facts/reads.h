#pragma once

// The steps that both answers and guards take; see Read in facts.proto.

#include <cstdint>

#include "client_py/native/python.h"
#include "proto/read.h"

namespace sotd::native {

// Raises ValueError unless there is such a read, and it takes that many operands.
Read CheckedRead(int64_t number, size_t operand_count);

// Empty if the read finds nothing. The roots and Read::kUnshared are the caller's business.
Ref Follow(Read read, Objects operands, PyObject* key);

// What a Read::kItem looks up.
inline PyObject* KeyOfItem(Objects operands, PyObject* key) {
  return operands.size() > 1 ? operands[1] : key;
}

// Whether each thread sees its own dict in instances of the type.
bool IsThreadLocal(PyTypeObject* type);
// Whether its instances have a dict, and whether the interpreter lays that out itself.
bool HasInstanceDict(const PyTypeObject* type);
bool HasManagedDict(const PyTypeObject* type);

}  // namespace sotd::native
