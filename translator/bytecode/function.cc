#include "translator/bytecode/function.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "sotd/v1/code.pb.h"
#include "translator/bytecode/flow.h"
#include "translator/bytecode/lift.h"
#include "translator/bytecode/lower.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {
namespace {

// A native sequence can hold one stack item more than the instruction that it stands for.
constexpr int kHiddenStackItems = 1;

// Fills `slots`. Returns the slot of each cell name, then of each free name.
std::vector<int> LayOutSlots(const v1::Code& code, std::vector<Slot>& slots) {
  const auto add = [&](const std::string& name, Slot::Kind kind) {
    slots.push_back({name, kind});
    return static_cast<int>(slots.size()) - 1;
  };
  absl::flat_hash_map<std::string, int> locals;
  for (const std::string& name : code.local_names()) locals.emplace(name, add(name, Slot::kLocal));
  std::vector<int> cell_slots;
  for (const std::string& name : code.cell_names()) {
    const auto local = locals.find(name);
    if (local != locals.end()) slots[local->second].kind = Slot::kCapturedLocal;
    cell_slots.push_back(local != locals.end() ? local->second : add(name, Slot::kCell));
  }
  for (const std::string& name : code.free_names()) cell_slots.push_back(add(name, Slot::kFree));
  return cell_slots;
}

int CountOf(uint32_t count) { return static_cast<int>(std::min<uint32_t>(count, kArgumentLimit)); }

absl::StatusOr<Function> LiftCode(const Dialect& dialect, const v1::Code& code) {
  Function function{.dialect = &dialect,
                    .name = code.name(),
                    .qualified_name = code.qualified_name(),
                    .argument_count = CountOf(code.argument_count()),
                    .positional_only_count = CountOf(code.positional_only_count()),
                    .keyword_only_count = CountOf(code.keyword_only_count()),
                    .flags = code.flags(),

                    .names = {code.names().begin(), code.names().end()},
                    .own_constant_count = code.constants_size()};
  for (const v1::Constant& constant : code.constants()) {
    function.constants.push_back(Constant::FromProto(constant));
  }
  ASSIGN_OR_RETURN(const std::vector<NativeInstruction> natives, ReadNative(dialect, code));
  const std::vector<int> cell_slots = LayOutSlots(code, function.slots);
  RETURN_IF_ERROR(Lift(natives, cell_slots, function));
  return function;
}

std::string OperandText(const Function& function, const Instruction& instruction) {
  switch (OperandOf(instruction.opcode)) {
    case Operand::kConstant:
      return function.constants[instruction.arg].ToString();
    case Operand::kName:
      return function.names[instruction.arg];
    case Operand::kSlot:
    case Operand::kCellSlot:
      return function.slots[instruction.arg].name;
    case Operand::kDepth:
    case Operand::kNumber:
      break;
  }
  if (instruction.opcode == Opcode::kOpaque) {
    return absl::StrFormat("%s %d", std::string(NameOf(static_cast<Native>(instruction.second))),
                           instruction.arg);
  }
  if (instruction.second != 0) return absl::StrFormat("%d %d", instruction.arg, instruction.second);
  return instruction.arg != 0 ? std::to_string(instruction.arg) : "";
}

}  // namespace

bool Function::HasDocstring() const {
  return own_constant_count > 0 && constants[0].Is<Constant::Str>() &&
         (!dialect->flags_docstring || (flags & kHasDocstring) != 0);
}

bool Function::IsLastYield(int index) const {
  if ((flags & kGenerator) == 0 || instructions[index].opcode != Opcode::kYield) return false;
  std::vector<bool> is_reached(instructions.size());
  std::vector<int> pending = {index};
  while (!pending.empty()) {
    const int from = pending.back();
    pending.pop_back();
    const Instruction& instruction = instructions[from];
    for (const int to : {FallsThrough(instruction) ? from + 1 : kNoTarget, instruction.target,
                         instruction.handler.value_or(Handler{}).target}) {
      if (to == kNoTarget || is_reached[to]) continue;
      const Opcode opcode = instructions[to].opcode;
      if (opcode == Opcode::kYield || opcode == Opcode::kYieldFrom) return false;
      is_reached[to] = true;
      pending.push_back(to);
    }
  }
  return true;
}

int Function::ParameterCount() const {
  return argument_count + keyword_only_count + std::popcount(flags & (kVarArgs | kVarKeywords));
}

absl::StatusOr<Function> Decode(const Dialect& dialect, const v1::Code& code) {
  ASSIGN_OR_RETURN(Function function, LiftCode(dialect, code));
  RETURN_IF_ERROR(Analyze(function).status());
  return function;
}

absl::StatusOr<v1::Code> Assemble(Function function) {
  ASSIGN_OR_RETURN(const Flow flow, Analyze(function));
  for (size_t index = 0; index < function.instructions.size(); ++index) {
    Instruction& load = function.instructions[index];
    if (load.opcode == Opcode::kLoadLocal) load.second = flow.may_be_unbound[index] ? 0 : 1;
  }
  ASSIGN_OR_RETURN(std::vector<NativeInstruction> natives, Lower(function));

  v1::Code code;
  RETURN_IF_ERROR(WriteNative(*function.dialect, std::move(natives), code));
  code.set_name(function.name);
  code.set_qualified_name(function.qualified_name);
  code.set_argument_count(function.argument_count);
  code.set_positional_only_count(function.positional_only_count);
  code.set_keyword_only_count(function.keyword_only_count);
  code.set_flags(function.flags);
  // One for what lowering adds, and one that Verify asks for on top of what it can see.
  code.set_stack_size(flow.peak_stack_depth + 2 * kHiddenStackItems);
  for (const Constant& constant : function.constants) constant.ToProto(code.add_constants());
  for (const std::string& name : function.names) code.add_names(name);
  for (const Slot& slot : function.slots) {
    if (slot.IsVariable()) code.add_local_names(slot.name);
    if (slot.kind == Slot::kFree) {
      code.add_free_names(slot.name);
    } else if (slot.IsCell()) {
      code.add_cell_names(slot.name);
    }
  }
  return code;
}

absl::Status Verify(const Dialect& dialect, const v1::Code& code) {
  ASSIGN_OR_RETURN(Function function, LiftCode(dialect, code));
  ASSIGN_OR_RETURN(const Flow flow, Analyze(function));
  const uint32_t needed = flow.peak_stack_depth + kHiddenStackItems;
  if (code.stack_size() < needed) {
    return absl::InvalidArgumentError(absl::StrFormat("%s has a stack of %d, but needs %d",
                                                      code.name(), code.stack_size(), needed));
  }
  for (int index = 0; index < std::ssize(function.instructions); ++index) {
    const Instruction& instruction = function.instructions[index];
    const bool trusts_slot = instruction.opcode == Opcode::kLoadLocal
                                 ? instruction.second == 1
                                 : OperandOf(instruction.opcode) == Operand::kCellSlot &&
                                       instruction.opcode != Opcode::kMakeCell;
    if (trusts_slot && flow.may_be_unbound[index]) {
      return Malformed(function, index, "trusts a slot that can be unbound");
    }
  }
  return absl::OkStatus();
}

std::string Dump(const Function& function) {
  std::string text;
  for (size_t index = 0; index < function.instructions.size(); ++index) {
    const Instruction& instruction = function.instructions[index];
    std::vector<std::string> words = {std::to_string(index),
                                      std::string(NameOf(instruction.opcode)),
                                      OperandText(function, instruction)};
    for (const std::string& keyword : instruction.keywords) words.push_back(keyword + "=");
    if (instruction.target != kNoTarget)
      words.push_back(absl::StrFormat("to %d", instruction.target));
    if (instruction.handler)
      words.push_back(absl::StrFormat("except %d", instruction.handler->target));
    if (instruction.in_loop) words.emplace_back("(loop)");
    if (instruction.in_handler) words.emplace_back("(handler)");
    std::erase(words, "");
    text += absl::StrJoin(words, " ") + "\n";
  }
  return text;
}

}  // namespace sotd::bytecode
