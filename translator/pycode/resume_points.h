// What the code generator and its callers must agree on about resume points.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/resume.pb.h"
#include "translator/bytecode/function.h"

namespace sotd::pycode {

// Whether the frame is in the middle of a call: the callee's frame, or its result, is on top of the
// stack, and the instruction has nothing else left to do.
bool AwaitsCallee(const v1::ResumePoint& point);

// Whether the instruction pushes a callable together with its `self` or a NULL.
bool LoadsMethod(const bytecode::Instruction& instruction);

absl::Status CheckPoint(const bytecode::Function& function, const v1::ResumePoint& point);

// A state of the frame on the way of a STEP. An instruction has one for each set of bound slots
// with which it is reached, since a Suspension must know that set.
struct Station {
  v1::ResumePoint point;  // Of kind STEP if its instruction runs. Otherwise the frame suspends.
  int next = -1;          // The stations that follow, if the instruction falls through or jumps.
  int target = -1;
  int arrivals = 0;
};

// Those of a STEP that has passed CheckPoint. It begins at the first.
std::vector<Station> StationsOf(const bytecode::Function& function, const v1::ResumePoint& step);

// The point after a STEP_INTO that has passed CheckPoint.
v1::ResumePoint PointAfterStepInto(const bytecode::Function& function, const v1::ResumePoint& step);

// The points whose Suspension the code of `point` can return, the next instruction's before the
// jump target's. Only STEP and STEP_INTO have any.
absl::StatusOr<std::vector<v1::ResumePoint>> SuccessorsOf(const bytecode::Function& function,
                                                          const v1::ResumePoint& point);

}  // namespace sotd::pycode
