// What holds at each instruction, on every path that reaches it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "translator/bytecode/function.h"

namespace sotd::bytecode {

struct Flow {
  int peak_stack_depth = 0;
  // By instruction: whether the slot that it names can be unbound.
  std::vector<bool> may_be_unbound;
};

// Checks all that Decode promises, drops unreachable instructions, and sets the fields that come
// from analysis. Under a block stack, that includes the handlers.
absl::StatusOr<Flow> Analyze(Function& function);

// The two steps of Analyze that need no abstract frame.
absl::Status CheckOperands(const Function& function);
void MarkLoops(std::vector<Instruction>& instructions);

// An error about one instruction.
absl::Status Malformed(const Function& function, int index, const char* fault);

}  // namespace sotd::bytecode
