#pragma once

#include <cstdint>

namespace sotd::simulator {

// v1::Read, without the cost of its header.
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

// An object of the worker's during one translation, or a constant.
using Handle = uint32_t;
inline constexpr Handle kNothing = 0;

// An object that the guards can reach: the node that finds it, and what it is in this call.
struct Fact {
  uint32_t node = 0;
  Handle handle = kNothing;
};

}  // namespace sotd::simulator
