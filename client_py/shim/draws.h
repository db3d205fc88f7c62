#pragma once

#include <cstdint>
#include <span>

#include "client_py/shim/shim.h"

namespace sotd::shim {

// See Shim::DrawDropout and DrawFloats.
void DrawDropoutMask(float probability, std::span<uint8_t> mask);
void DrawRandomFloats(Distribution distribution, std::span<float> floats);

}  // namespace sotd::shim
