#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// `frame` has its parameters, and has not begun.
Value NewGenerator(Machine& m, Frame& frame);

// What a generator yields, or else returns.
struct Resumption {
  Value value;
  bool is_finished;
};

Resumption Send(Machine& m, Value value, Value sent);
Resumption ThrowInto(Machine& m, Value value, Value exception);

// Whether freeing it would run a `finally` or an `__exit__`.
bool NeedsCleanup(const Generator& generator);

}  // namespace sotd::simulator
