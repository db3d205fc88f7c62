#pragma once

#include <memory>

#include "client_py/native/program/onednn/convolution.h"

namespace sotd::native {

// A convolution as a matrix product of the weights, just as they lie, and the windows of the input
// copied out one to a row. It pays where the weights are larger than those windows, and it serves
// every shape. The weights must be in OIHW order.
std::unique_ptr<Routine> MakeUnfolded(const Convolution& convolution);

}  // namespace sotd::native
