#pragma once

#include <cstdint>
#include <span>

namespace sotd::shim {

// See Shim::DrawDropout.
void DrawDropoutMask(float probability, std::span<uint8_t> mask);

}  // namespace sotd::shim
