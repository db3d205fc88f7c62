#pragma once

#include <cstdint>

#include "proto/read.h"

namespace sotd::simulator {

// An object of the worker's during one translation, or a constant.
using Handle = uint32_t;
inline constexpr Handle kNothing = 0;

// An object that the guards can reach: the node that finds it, and what it is in this call.
struct Fact {
  uint32_t node = 0;
  Handle handle = kNothing;
};

}  // namespace sotd::simulator
