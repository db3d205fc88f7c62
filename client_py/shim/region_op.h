#pragma once

#include <memory>
#include <span>

#include "client_py/shim/shim.h"

namespace sotd::shim {

// Adds the op, its gradient and its refusal of a second derivative to Paddle's table of custom ops.
void DefineRegionOp();

// See Shim::Stage.
void StageRegionOp(TensorObject output, std::span<const TensorObject> read_by_backward,
                   std::unique_ptr<Backward> backward);

}  // namespace sotd::shim
