#include "translator/bytecode/lift.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "translator/bytecode/spellings.h"

namespace sotd::bytecode {
namespace {

// By the argument of LOAD_COMMON_CONSTANT.
constexpr const char* kCommonConstants[] = {"AssertionError", "NotImplementedError", "tuple", "all",
                                            "any"};

class Lifter {
 public:
  Lifter(const std::vector<NativeInstruction>& natives, const std::vector<int>& cell_slots,
         Function& function)
      : dialect_(*function.dialect),
        natives_(natives),
        cell_slots_(cell_slots),
        function_(function),
        variable_count_(static_cast<int>(std::ranges::count_if(function.slots, &Slot::IsVariable))),
        lifted_at_(natives.size(), kNoTarget) {}

  absl::Status Run() {
    if (dialect_.cells_apart) MakeCells();
    while (next_ < natives_.size()) {
      lifted_at_[next_] = static_cast<int>(function_.instructions.size());
      current_ = natives_[next_++];
      if (!LiftFused() && !LiftSplit() && !LiftSingle()) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "%s %d is out of place", std::string(NameOf(current_.opcode)), current_.arg));
      }
    }
    for (Instruction& instruction : function_.instructions) {
      if (instruction.target != kNoTarget) RETURN_IF_ERROR(Resolve(instruction.target));
      if (instruction.handler) RETURN_IF_ERROR(Resolve(instruction.handler->target));
    }
    return absl::OkStatus();
  }

 private:
  using enum Native;
  using enum Opcode;

  // Spells out what the interpreter does before such code runs.
  void MakeCells() {
    const std::vector<Slot>& slots = function_.slots;
    const auto free_count = std::ranges::count(slots, Slot::kFree, &Slot::kind);
    if (free_count > 0) Emit(kCopyFreeVars, static_cast<int>(free_count));
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      if (slots[slot].IsCell() && slots[slot].kind != Slot::kFree) Emit(kMakeCell, slot);
    }
  }

  // Several native instructions that make one. These three return whether they applied.
  bool LiftFused() {
    const int arg = current_.arg;
    switch (current_.opcode) {
      case LOAD_CONST:
        if (Take(CALL_FUNCTION_KW) || Take(CALL_KW)) return EmitKeywordCall(arg);
        if (!dialect_.qualname_on_stack || !Take(MAKE_FUNCTION)) return false;
        return Emit(kMakeFunction, current_.arg, arg);
      case KW_NAMES:
        Take(PRECALL);
        return Take(CALL) && EmitKeywordCall(arg);
      case PRECALL:
        return Take(CALL) && EmitCall(kCall, current_.arg);
      case PUSH_NULL:
        return TakeCallWithoutMapping();
      case MAKE_FUNCTION:
        return !dialect_.qualname_on_stack && Emit(kMakeFunction, arg | TakeFunctionParts(), -1);
      case RETURN_GENERATOR:
        return Take(POP_TOP) && Emit(kStartGenerator);
      case TO_BOOL:
        return NextTestsTruth();
      case END_FOR:  // kForIter has dropped the iterator already.
        return !dialect_.end_for_then_pop || Take(POP_TOP) || Take(POP_ITER);
      case NOT_TAKEN:
        return true;
      default:
        return false;
    }
  }

  // One native instruction that makes several.
  bool LiftSplit() {
    const int arg = current_.arg;
    switch (current_.opcode) {
      case DUP_TOP_TWO:
        return Emit(kCopy, 2) && Emit(kCopy, 2);
      case LOAD_FAST_LOAD_FAST:
      case LOAD_FAST_BORROW_LOAD_FAST_BORROW:
        return Emit(kLoadLocal, arg >> 4, 1) && Emit(kLoadLocal, arg & 15, 1);
      case STORE_FAST_LOAD_FAST:
        return Emit(kStoreLocal, arg >> 4) && Emit(kLoadLocal, arg & 15, 1);
      case STORE_FAST_STORE_FAST:
        return Emit(kStoreLocal, arg >> 4) && Emit(kStoreLocal, arg & 15);
      case RETURN_CONST:
        return Emit(kLoadConst, arg) && Emit(kReturn);
      case BINARY_SLICE:
        return Emit(kBuildSlice, 2) && Emit(kLoadItem);
      case STORE_SLICE:
        return Emit(kBuildSlice, 2) && Emit(kStoreItem);
      case JUMP_IF_FALSE_OR_POP:
        return EmitJumpOrPop(Condition::kFalse);
      case JUMP_IF_TRUE_OR_POP:
        return EmitJumpOrPop(Condition::kTrue);
      case LOAD_GLOBAL:
        return EmitLoadGlobal(arg);
      case COMPARE_OP:
        return EmitCompare(arg);
      default:
        return false;
    }
  }

  bool LiftSingle() {
    const int arg = current_.arg;
    switch (current_.opcode) {
      case LOAD_SMALL_INT:
        return EmitConstant(Constant::Int(arg));
      case LOAD_ASSERTION_ERROR:
      case LOAD_COMMON_CONSTANT:
        return arg < std::ssize(kCommonConstants) &&
               EmitConstant(Constant::Name(kCommonConstants[arg]));
      case LOAD_ATTR:
        if (dialect_.Has(LOAD_METHOD)) return Emit(kLoadAttr, arg);
        return Emit((arg & 1) != 0 ? kLoadMethod : kLoadAttr, arg >> 1);
      case LOAD_SUPER_ATTR:
        return Emit((arg & 1) != 0 ? kLoadSuperMethod : kLoadSuperAttr, arg >> 2, arg >> 1 & 1);
      case LOAD_SPECIAL:
        if (arg >= std::ssize(kSpecialMethods)) return false;
        function_.names.emplace_back(kSpecialMethods[arg]);
        return Emit(kLoadSpecial, static_cast<int>(function_.names.size()) - 1);
      case UNPACK_EX:
        return Emit(kUnpackStar, arg & 0xff, arg >> 8);
      case CALL:
      case CALL_FUNCTION:
      case CALL_METHOD:
        return EmitCall(kCall, arg);
      case CALL_FUNCTION_EX:
        return EmitCall(kCallStar, dialect_.star_call_has_slot ? 1 : arg & 1);
      default:
        return LiftBySpelling();
    }
  }

  bool LiftBySpelling() {
    std::optional<Instruction> instruction = MeaningOf(dialect_, current_);
    if (!instruction) return false;
    const Operand operand = OperandOf(instruction->opcode);
    if (dialect_.cells_apart &&
        (operand == Operand::kCellSlot || current_.opcode == LOAD_CLOSURE)) {
      instruction->arg = SlotOfCell(current_.arg);
    } else if (dialect_.cells_apart && operand == Operand::kSlot &&
               current_.arg >= variable_count_) {
      instruction->arg = SlotOfCell(current_.arg - variable_count_);  // See LowerCellApart.
    }
    if (current_.opcode == LOAD_FAST || current_.opcode == LOAD_FAST_BORROW) {
      instruction->second = dialect_.Has(LOAD_FAST_CHECK) ? 1 : 0;
    }
    if (instruction->opcode == kExitWithException) {
      instruction->two_call_slots = dialect_.Has(LOAD_SPECIAL);
    }
    instruction->target = current_.target;
    return Emit(*std::move(instruction));
  }

  int SlotOfCell(int cell) const { return cell < std::ssize(cell_slots_) ? cell_slots_[cell] : -1; }

  bool EmitLoadGlobal(int arg) {
    if (!dialect_.Has(PUSH_NULL)) return Emit(kLoadGlobal, arg);
    const bool with_null = (arg & 1) != 0;
    if (with_null && dialect_.null_slot == NullSlot::kBelowCallable) Emit(kPushNull);
    Emit(kLoadGlobal, arg >> 1);
    if (with_null && dialect_.null_slot == NullSlot::kAboveCallable) {
      return TakeCallWithoutMapping() || Emit(kPushNull);
    }
    return true;
  }

  // A NULL that was just pushed may only say that a call has no keywords.
  bool TakeCallWithoutMapping() {
    return dialect_.star_call_has_slot && Take(CALL_FUNCTION_EX) && EmitCall(kCallStar, 0);
  }

  bool EmitCompare(int arg) {
    const int comparison = arg >> dialect_.compare_shift;
    if (comparison > static_cast<int>(Comparison::kGreaterEqual)) return false;
    Emit(kCompare, comparison);
    const bool forces_bool = dialect_.Has(TO_BOOL) && (arg & 16) != 0;
    if (forces_bool && !NextTestsTruth()) Emit(kUnary, static_cast<int>(UnaryOperator::kBool));
    return true;
  }

  bool EmitJumpOrPop(Condition condition) {
    return Emit(kCopy, 1) &&
           Emit({.opcode = kJumpIf,
                 .arg = static_cast<int>(condition),
                 .target = current_.target}) &&
           Emit(kPop);
  }

  bool EmitCall(Opcode opcode, int arg, std::vector<std::string> keywords = {}) {
    return Emit({.opcode = opcode,
                 .arg = arg,
                 .two_call_slots = dialect_.Has(PUSH_NULL) || current_.opcode == CALL_METHOD,
                 .keywords = std::move(keywords)});
  }

  bool EmitKeywordCall(int constant) {
    if (constant >= function_.own_constant_count) return false;
    const auto* tuple = function_.constants[constant].As<Constant::Tuple>();
    if (tuple == nullptr) return false;
    std::vector<std::string> keywords;
    for (const Constant& item : tuple->items) {
      const auto* text = item.As<Constant::Str>();
      if (text == nullptr) return false;
      keyword_bytes_ += sizeof(*text) + text->utf8.size();
      if (keyword_bytes_ > kArgumentLimit) return false;
      keywords.push_back(text->utf8);
    }
    return EmitCall(kCall, current_.arg, std::move(keywords));
  }

  bool EmitConstant(Constant value) {
    const auto [entry, added] = implied_.try_emplace(value.Key(), function_.constants.size());
    if (added) function_.constants.push_back(std::move(value));
    return Emit(kLoadConst, entry->second);
  }

  // These return true, to go well in the conditions above.
  bool Emit(Opcode opcode, int arg = 0, int second = 0) { return Emit({opcode, arg, second}); }
  bool Emit(Instruction instruction) {
    instruction.position = current_.position;
    instruction.handler = current_.handler;
    function_.instructions.push_back(std::move(instruction));
    return true;
  }

  bool NextIs(Native opcode) const {
    return next_ < natives_.size() && natives_[next_].opcode == opcode;
  }
  bool NextTestsTruth() const {
    return NextIs(POP_JUMP_IF_FALSE) || NextIs(POP_JUMP_IF_TRUE) || NextIs(UNARY_NOT);
  }

  // Makes the next instruction the current one, if it is `opcode`. Nothing may then jump to it.
  bool Take(Native opcode) {
    if (!NextIs(opcode)) return false;
    current_ = natives_[next_++];
    return true;
  }

  int TakeFunctionParts() {
    int parts = 0;
    for (const FunctionPart part : kPartsFromTop) {
      if (NextIs(SET_FUNCTION_ATTRIBUTE) && natives_[next_].arg == part) {
        Take(SET_FUNCTION_ATTRIBUTE);
        parts |= part;
      }
    }
    return parts;
  }

  absl::Status Resolve(int& target) const {
    target = lifted_at_[target];
    if (target != kNoTarget) return absl::OkStatus();
    return absl::InvalidArgumentError("control passes to the middle of a fixed sequence");
  }

  const Dialect& dialect_;
  const std::vector<NativeInstruction>& natives_;
  const std::vector<int>& cell_slots_;
  Function& function_;
  const int variable_count_;
  std::vector<int> lifted_at_;
  absl::flat_hash_map<std::string, int> implied_;
  size_t keyword_bytes_ = 0;  // Bounded, since many calls can share one long constant.
  size_t next_ = 0;
  NativeInstruction current_{};
};

}  // namespace

absl::Status Lift(const std::vector<NativeInstruction>& natives, const std::vector<int>& cell_slots,
                  Function& function) {
  return Lifter(natives, cell_slots, function).Run();
}

}  // namespace sotd::bytecode
