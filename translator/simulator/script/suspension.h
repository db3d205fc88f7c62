#pragma once

// Has the script save the frames that outlive a simulation. machine/restore.h reads them back.

#include "sotd/v1/translation.pb.h"
#include "translator/simulator/machine/machine.h"
#include "translator/simulator/script/script.h"

namespace sotd::simulator {

class ScriptWriter;

// One Suspension for each frame, which holds its callee's on top of its stack.
Operand SuspendFrames(Machine& m, Reason reason, const std::vector<uint32_t>& interlude,
                      ScriptWriter& writer);

// Lists the axes of the frames' variables that depend on data, so that the continuation expects
// them to vary.
void NoteLearnedAxes(Machine& m, v1::Interruption& interruption);

// Whether this is the generator of an open `@contextmanager` block, with no yield left.
bool CanPause(Machine& m, const Generator& generator);
// An object that finishes such a generator as the real one would.
Operand Pause(Machine& m, const Generator& generator, ScriptWriter& writer);

}  // namespace sotd::simulator
