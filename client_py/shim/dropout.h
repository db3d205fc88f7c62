#pragma once

#include <span>

namespace sotd::shim {

// See Shim::DrawDropout.
void DrawDropoutMask(float probability, float kept, std::span<float> mask);

}  // namespace sotd::shim
