#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// Lets the simulation advance the iterator of a `for` loop that began before a break, if an earlier
// script made it (`sotd._native.Loop`). The guards look ahead, and the script advances the real
// one.
void TakeOverLoop(Machine& m, Value iterator);

}  // namespace sotd::simulator
