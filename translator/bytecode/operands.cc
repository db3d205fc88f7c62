#include <algorithm>
#include <string>

#include "absl/strings/str_format.h"
#include "translator/bytecode/flow.h"
#include "translator/bytecode/spellings.h"

namespace sotd::bytecode {
namespace {

template <typename T>
bool IsIndexInto(const std::vector<T>& items, int index) {
  return index >= 0 && index < std::ssize(items);
}

bool HasValidNumbers(const Function& function, const Instruction& instruction) {
  using enum Opcode;
  const int arg = instruction.arg;
  const int second = instruction.second;
  switch (instruction.opcode) {
    case kCopyFreeVars:
      return arg == std::ranges::count(function.slots, Slot::kFree, &Slot::kind);
    case kUnary:
      return arg <= static_cast<int>(UnaryOperator::kBool);
    case kBinary:
      return arg <= static_cast<int>(BinaryOperator::kXor);
    case kCompare:
      return arg <= static_cast<int>(Comparison::kNotIn);
    case kBuildSlice:
      return arg == 2 || arg == 3;
    case kConvert:
      return arg > 0 && arg <= static_cast<int>(Conversion::kAscii);
    case kFormat:
      return arg <= static_cast<int>(Conversion::kAscii);
    case kCall:
      return std::ssize(instruction.keywords) <= arg;
    case kCallStar:
      return arg <= 1;
    case kMakeFunction:
      return arg < 2 * kAnnotate && (second == -1 || IsIndexInto(function.constants, second));
    case kJumpIf:
      return arg <= static_cast<int>(Condition::kNotNone);
    case kRaise:
      return arg <= 2;
    case kStartGenerator:
    case kYield:
    case kYieldFrom:
      return function.Suspends();
    case kOpaque:
      return second <= UINT8_MAX && OpaqueEffect(static_cast<Native>(second), arg).has_value();
    default:
      return true;
  }
}

bool HasValidOperands(const Function& function, const Instruction& instruction) {
  const int arg = instruction.arg;
  const int lowest_second = instruction.opcode == Opcode::kMakeFunction ? -1 : 0;
  if (arg < 0 || instruction.second < lowest_second ||
      std::max(arg, instruction.second) >= kArgumentLimit) {
    return false;
  }
  switch (OperandOf(instruction.opcode)) {
    case Operand::kNumber:
      return HasValidNumbers(function, instruction);
    case Operand::kDepth:
      return arg > 0;
    case Operand::kConstant:
      return IsIndexInto(function.constants, arg);
    case Operand::kName:
      return IsIndexInto(function.names, arg);
    case Operand::kSlot:
      return IsIndexInto(function.slots, arg);
    case Operand::kCellSlot:
      return IsIndexInto(function.slots, arg) && function.slots[arg].IsCell();
  }
  return false;
}

bool HasValidTargets(const Function& function, const Instruction& instruction) {
  const bool needs_target = CanJump(instruction) || instruction.opcode == Opcode::kSetupBlock;
  if ((needs_target || instruction.target != kNoTarget) &&
      !IsIndexInto(function.instructions, instruction.target)) {
    return false;
  }
  const std::optional<Handler>& handler = instruction.handler;
  return !handler || (IsIndexInto(function.instructions, handler->target) && handler->depth >= 0);
}

}  // namespace

absl::Status Malformed(const Function& function, int index, const char* fault) {
  const Instruction& instruction = function.instructions[index];
  return absl::InvalidArgumentError(
      absl::StrFormat("in %s, instruction %d (%s %d) %s", function.name, index,
                      std::string(NameOf(instruction.opcode)), instruction.arg, fault));
}

absl::Status CheckOperands(const Function& function) {
  const auto variables = std::ranges::count_if(function.slots, &Slot::IsVariable);
  if (function.ParameterCount() > variables ||
      function.positional_only_count > function.argument_count) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the parameters of %s do not fit its variables", function.name));
  }
  if (function.instructions.empty()) {
    return absl::InvalidArgumentError(absl::StrFormat("%s has no instructions", function.name));
  }
  for (int index = 0; index < std::ssize(function.instructions); ++index) {
    const Instruction& instruction = function.instructions[index];
    if (!HasValidOperands(function, instruction)) {
      return Malformed(function, index, "has an operand out of range");
    }
    if (!HasValidTargets(function, instruction)) {
      return Malformed(function, index, "has a target out of range");
    }
  }
  return absl::OkStatus();
}

}  // namespace sotd::bytecode
