#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// A summary is a model of a Python function that would break if it were simulated as written, such
// as `paddle.to_tensor`. It applies only to code with a known fingerprint. Some only look
// at a call, and then let it run.
//
// `frame` has its parameters bound. Returns the call's result, or null if no summary covers the
// call, which is then simulated as usual.
Value Summarize(Machine& m, const Frame& frame, Tail tail);

// For what happens only once, such as an import. Within an optimizer's step, this refuses it as a
// first use, so that it costs no break.
void LeaveIfInOptimizer(Machine& m);

}  // namespace sotd::simulator
