#pragma once

// The steps that both answers and guards take; see Read in facts.proto.

#include <cstdint>

#include "client_py/native/python.h"

namespace sotd::native {

enum class Read : uint8_t {
  kRoot,
  kConstant,
  kType,
  kLookup,
  kDict,
  kItem,
  kLength,
  kKeys,
  kValues,
  kField,
  kDigest,
  kMeta,
  kCall,
  kSubtype,
  kDistinct,
};

// Raises ValueError unless there is such a read, and it takes that many operands.
Read CheckedRead(int64_t number, size_t operand_count);

// Empty if the read finds nothing. The roots are the caller's business.
Ref Follow(Read read, Objects operands, PyObject* key);

}  // namespace sotd::native
