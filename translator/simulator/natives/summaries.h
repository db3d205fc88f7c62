#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// A summary is a model of a Python function that would break if it were simulated as written, such
// as `paddle.to_tensor`. It applies only to code with a known fingerprint.
//
// `frame` has its parameters bound. Returns the call's result, or null if no summary covers the
// call, which is then simulated as usual.
Value Summarize(Machine& m, const Frame& frame);

}  // namespace sotd::simulator
