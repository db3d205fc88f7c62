#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// What a few awkward functions of Paddle's and Python's would return, without running their code.
// `frame` has its parameters. Null for a call that the summary does not cover, and for any code but
// that which the summary was written for. That is then simulated.
Value Summarize(Machine& m, const Frame& frame);

}  // namespace sotd::simulator
