// Code that rebuilds a frame in the middle of its function; see resume.proto.
#pragma once

#include "absl/status/statusor.h"
#include "sotd/v1/resume.pb.h"
#include "translator/bytecode/function.h"

namespace sotd::pycode {

// The verified code of `point`, a pure function of its arguments.
//
// A bound cell or free slot holds its cell. A method load has left a NULL and a bound method.
//
// For STEP_INTO and the INLINED kinds, `stack_nulls` describes the stack after the instruction,
// which must have one successor, with the callee's frame or result on top. That holds even if the
// instruction leaves no result, as a store does: the top is then dropped. If it is a method load,
// its NULL is left out, and added once the attribute is known.
//
// Of a generator, only what follows its last yield can be rebuilt, as a plain function. The kind is
// INLINED_CALL, and the top value is the exception to raise there, or None.
//
// Fails with kInvalidArgument if the point does not fit the function, or lies in a handler.
absl::StatusOr<v1::ResumeCode> GenerateResumeCode(const bytecode::Function& function,
                                                  const v1::ResumePoint& point);

}  // namespace sotd::pycode
