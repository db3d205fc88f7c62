#pragma once

#include <memory>

#include "client_py/native/program/onednn/convolution.h"

namespace sotd::native {

// The weight gradient of a convolution with one filter for each channel, or null for any other
// task. oneDNN has a fast one only for small windows.
std::unique_ptr<Routine> MakeDepthwiseWeightGradient(const Convolution& convolution);

}  // namespace sotd::native
