// What the code generator and its callers must agree on about resume points.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/resume.pb.h"
#include "translator/bytecode/function.h"

namespace sotd::pycode {

// Whether the point's instruction has run, but for a callee whose frame or result is on top.
bool AwaitsCallee(const v1::ResumePoint& point);

// Whether the instruction leaves two call slots.
bool LoadsMethod(const bytecode::Instruction& instruction);

absl::Status CheckPoint(const bytecode::Function& function, const v1::ResumePoint& point);

// The point that a checked STEP reaches by going on or, if `jumped`, by jumping.
v1::ResumePoint PointAfterStep(const bytecode::Function& function, const v1::ResumePoint& step,
                               bool jumped);

// The point that a checked STEP_INTO reaches.
v1::ResumePoint PointAfterStepInto(const bytecode::Function& function, const v1::ResumePoint& step);

// The points whose Suspension the code of `point` can return: the next instruction's, then the
// jump target's. Only STEP and STEP_INTO have any.
absl::StatusOr<std::vector<v1::ResumePoint>> SuccessorsOf(const bytecode::Function& function,
                                                          const v1::ResumePoint& point);

}  // namespace sotd::pycode
