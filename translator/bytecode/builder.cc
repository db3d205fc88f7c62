#include "translator/bytecode/builder.h"

#include "base/status_macros.h"
#include "sotd/v1/code.pb.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {

Builder::Builder(const Dialect& dialect, std::string name,
                 const std::vector<std::string>& parameters)
    : function_{.dialect = &dialect,
                .name = name,
                .qualified_name = std::move(name),
                .argument_count = static_cast<int>(parameters.size()),
                .flags = kOptimized | kNewLocals} {
  for (const std::string& parameter : parameters) AddLocal(parameter);
}

Builder::Builder(Function outline) : function_(std::move(outline)) {
  function_.instructions.clear();
  for (int index = 0; index < std::ssize(function_.constants); ++index) {
    constant_indices_.try_emplace(function_.constants[index].Key(), index);
  }
  for (int index = 0; index < std::ssize(function_.names); ++index) {
    name_indices_.try_emplace(function_.names[index], index);
  }
}

int Builder::AddLocal(std::string name) {
  function_.slots.push_back({std::move(name)});
  return static_cast<int>(function_.slots.size()) - 1;
}

int Builder::AddConstant(const Constant& value) {
  const auto [entry, added] =
      constant_indices_.try_emplace(value.Key(), function_.constants.size());
  if (added) function_.constants.push_back(value);
  return entry->second;
}

int Builder::AddName(std::string_view name) {
  const auto [entry, added] = name_indices_.try_emplace(std::string(name), function_.names.size());
  if (added) function_.names.emplace_back(name);
  return entry->second;
}

void Builder::Emit(Opcode opcode, int arg, int second) { Emit({opcode, arg, second}); }

void Builder::Emit(Instruction instruction) {
  instruction.position = position_;
  instruction.handler = handler_;
  function_.instructions.push_back(std::move(instruction));
}

void Builder::AddNullToCallable() {
  Emit(Opcode::kPushNull);
  if (function_.dialect->null_slot == NullSlot::kAboveCallable) return;
  // The NULL can go first if the callable is a plain load that nothing jumps past.
  std::vector<Instruction>& code = function_.instructions;
  const int load = static_cast<int>(code.size()) - 2;
  if (load >= last_bound_ &&
      (code[load].opcode == Opcode::kLoadConst || code[load].opcode == Opcode::kLoadLocal)) {
    std::swap(code[load], code.back());
  } else {
    Emit(Opcode::kSwap, 2);
  }
}

bool Builder::CallsTakeNull() const { return function_.dialect->Has(Native::PUSH_NULL); }

void Builder::BeginCall() {
  if (CallsTakeNull()) AddNullToCallable();
}

void Builder::Call(int count, std::vector<std::string> keywords) {
  Emit({.opcode = Opcode::kCall,
        .arg = count,
        .two_call_slots = CallsTakeNull(),
        .keywords = std::move(keywords)});
}

void Builder::CallStar(bool has_mapping) {
  Emit(
      {.opcode = Opcode::kCallStar, .arg = has_mapping ? 1 : 0, .two_call_slots = CallsTakeNull()});
}

Builder::Label Builder::NewLabel() {
  labels_.push_back(kNoTarget);
  return {static_cast<int>(labels_.size()) - 1};
}

void Builder::Bind(Label label) {
  labels_[label.id] = last_bound_ = static_cast<int>(function_.instructions.size());
}

void Builder::Jump(Label label) { Emit({.opcode = Opcode::kJump, .target = label.id}); }

void Builder::JumpIf(Condition condition, Label label) {
  Emit({.opcode = Opcode::kJumpIf, .arg = static_cast<int>(condition), .target = label.id});
}

absl::StatusOr<v1::Code> Builder::Finish() && {
  // A label that is unknown or unbound becomes kNoTarget, which Assemble refuses.
  const auto resolve = [&](int& target) {
    target = target >= 0 && target < std::ssize(labels_) ? labels_[target] : kNoTarget;
  };
  for (Instruction& instruction : function_.instructions) {
    resolve(instruction.target);
    if (instruction.handler) resolve(instruction.handler->target);
  }
  const Dialect& dialect = *function_.dialect;
  ASSIGN_OR_RETURN(v1::Code code, Assemble(std::move(function_)));
  RETURN_IF_ERROR(Verify(dialect, code));
  return code;
}

}  // namespace sotd::bytecode
