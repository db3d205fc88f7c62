#pragma once

#include <functional>

#include "sotd/v1/resume.pb.h"
#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// Rebuilds the frame that an earlier simulation suspended at `point`. `next_value` gives its
// locals, then its stack. The caller pushes the top `missing` values, once a callee has given them.
Frame& RestoreFrame(Machine& m, const v1::ResumePoint& point, Value function, Value code,
                    int missing, const std::function<Value()>& next_value);

}  // namespace sotd::simulator
