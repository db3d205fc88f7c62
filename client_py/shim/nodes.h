#pragma once

// Our nodes in Paddle's autograd graph. shim.h has the contracts.

#include <memory>
#include <span>

#include "client_py/shim/shim.h"

namespace sotd::shim {

void RecordBackward(std::span<const TensorObject> inputs, std::span<const TensorObject> outputs,
                    std::span<const TensorObject> kept, bool remembers,
                    std::unique_ptr<Backward> backward);

Backward* RecordedBackward(TensorObject output);

void RecordSpentNode(TensorObject output);

void TieResults(std::span<const TensorObject> results);

}  // namespace sotd::shim
