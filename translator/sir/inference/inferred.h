#pragma once

#include "absl/status/status.h"

namespace sotd::sir {

class Context;

// Completes a call that no rule takes from what the worker's Paddle says. Little else is known
// of such an op, so it may draw random numbers, raise, and return views of any argument.
absl::Status Infer(Context& call);

// Corrects what a rule said of a call that it has doubts about, by a trial in the worker.
absl::Status Confirm(Context& call);

}  // namespace sotd::sir
