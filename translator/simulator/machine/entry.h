#pragma once

#include "translator/simulator/machine/machine.h"

namespace sotd::v1 {
class Entry;
}

namespace sotd::simulator {

// Makes the call, or rebuilds the frames of the continuation, and runs to the end.
Value RunEntry(Machine& m, const v1::Entry& entry);

}  // namespace sotd::simulator
