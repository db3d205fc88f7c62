#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// What a few awkward functions of Paddle's and Python's would return, without running their code.
// `frame` has its parameters. Null for any other function, and for a call that the summary does not
// cover; that is then simulated.
Value Summarize(Machine& m, const Frame& frame);

}  // namespace sotd::simulator
