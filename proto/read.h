#pragma once

// v1::Read, for the native module, which may link no protobuf, and for the simulator's headers,
// which compile faster without it. facts.proto says what each read finds.

#include <cstdint>

namespace sotd {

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
  kUnshared,
};

}  // namespace sotd
