#pragma once

// Frames that outlive a simulation: written down by one, and taken up by the next.

#include <functional>
#include <vector>

#include "sotd/v1/resume.pb.h"
#include "translator/simulator/machine.h"
#include "translator/simulator/script.h"

namespace sotd::simulator {

class ScriptWriter;

// One Suspension for each frame, which holds its callee's on top of its stack.
Operand SuspendFrames(Machine& m, Reason reason, ScriptWriter& writer);

// Whether this is the generator of an open `@contextmanager` block, with no yield left.
bool CanPause(Machine& m, const Generator& generator);
// An object that finishes such a generator as the real one would.
Operand Pause(Machine& m, const Generator& generator, ScriptWriter& writer);

// The frame at `point`, but for the top `missing` values of its stack.
Frame& RestoreFrame(Machine& m, const v1::ResumePoint& point, Value function, Value code,
                    int missing, const std::function<Value()>& next_value);

}  // namespace sotd::simulator
