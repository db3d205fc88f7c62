#pragma once

#include "absl/status/status.h"

namespace sotd::sir {

class Context;

// Completes a call that has no rule from what the worker's Paddle says. Nothing else is known
// of such an op, so it may draw random numbers, raise, and return views of any argument.
absl::Status Infer(Context& call);

}  // namespace sotd::sir
