#pragma once

#include <functional>

#include "sotd/v1/resume.pb.h"
#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// Takes up the frame that an earlier simulation left at `point`, but for the top `missing` values
// of its stack.
Frame& RestoreFrame(Machine& m, const v1::ResumePoint& point, Value function, Value code,
                    int missing, const std::function<Value()>& next_value);

}  // namespace sotd::simulator
