#include "translator/bytecode/lower.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "translator/bytecode/spellings.h"

namespace sotd::bytecode {
namespace {

// By Comparison: the outcomes that make it true, which specialized instructions test. The bits are
// unordered, less, greater and equal.
constexpr int kComparisonMasks[] = {2, 10, 8, 7, 4, 12};

// Until the end of Run, a target is a label: the index of a version-free instruction, or that plus
// their number for the loop exit that comes before it.
class Lowerer {
 public:
  explicit Lowerer(Function& function)
      : dialect_(*function.dialect),
        function_(function),

        count_(static_cast<int>(function.instructions.size())),
        labels_(2 * function.instructions.size()),
        ends_loop_(count_) {
    int cells = 0;
    for (const Slot& slot : function.slots) {
      cell_of_slot_.push_back(slot.IsCell() ? cells++ : -1);
      if (slot.IsVariable()) ++variable_count_;
    }
  }

  absl::StatusOr<std::vector<NativeInstruction>> Run() && {
    for (index_ = 0; index_ < count_; ++index_) {
      if (ends_loop_[index_]) EmitLoopExit();
      labels_[index_] = static_cast<int>(natives_.size());
      if (dialect_.unwinds_from_before) ExtendHandlerBackward();
      if (!LowerCurrent()) {
        return absl::InvalidArgumentError(
            absl::StrFormat("Python 3.%d cannot express instruction %d, %s %d", dialect_.minor,
                            index_, std::string(NameOf(current().opcode)), current().arg));
      }
    }
    for (NativeInstruction& native : natives_) {
      if (native.target != kNoTarget) native.target = labels_[native.target];
      if (native.handler) native.handler->target = labels_[native.handler->target];
    }
    return std::move(natives_);
  }

 private:
  using enum Native;
  using enum Opcode;

  const Instruction& current() const { return function_.instructions[index_]; }
  bool GoesBackward() const { return current().target != kNoTarget && current().target <= index_; }

  // These opcodes can run a Python callee without leaving the interpreter's loop. In compiled code
  // an operand always comes just before them, under the same handler; in ours it need not.
  void ExtendHandlerBackward() {
    constexpr Opcode kCallers[] = {kCall,     kCallStar, kLoadAttr, kLoadMethod,
                                   kLoadItem, kForIter,  kSend};
    if (!natives_.empty() && natives_.back().handler != current().handler &&
        std::ranges::count(kCallers, current().opcode) > 0) {
      Emit(NOP);
    }
  }

  // Like all that follow, returns false if the dialect has no way.
  bool LowerCurrent() {
    const Instruction& instruction = current();
    const int arg = instruction.arg;
    const Operand operand = OperandOf(instruction.opcode);
    if (dialect_.cells_apart && (operand == Operand::kSlot || operand == Operand::kCellSlot) &&
        function_.slots[arg].IsCell()) {
      return LowerCellApart();
    }
    switch (instruction.opcode) {
      case kPushNull:
        return Spell(instruction) || PushNullByMethodLoad();
      case kCopy:
        return Spell(instruction) || CopyByRotating(arg);
      case kSwap:
        return arg == 1 || Spell(instruction) || (Rotate(arg) && Surface(arg - 1));
      case kRotate:
        return Rotate(arg);
      case kCopyFreeVars:
        return dialect_.cells_apart || Spell(instruction);
      case kLoadLocal:
        return instruction.second == 1 ? Emit(LOAD_FAST, arg) : Spell(instruction);
      case kLoadGlobal:
        return Emit(LOAD_GLOBAL, dialect_.Has(PUSH_NULL) ? arg << 1 : arg);
      case kLoadAttr:
        return Emit(LOAD_ATTR, dialect_.Has(LOAD_METHOD) ? arg : arg << 1);
      case kLoadMethod:
        return Spell(instruction) || Emit(LOAD_ATTR, arg << 1 | 1);
      case kLoadSuperAttr:
        return Emit(LOAD_SUPER_ATTR, arg << 2 | instruction.second << 1);
      case kLoadSuperMethod:
        return Emit(LOAD_SUPER_ATTR, arg << 2 | instruction.second << 1 | 1);
      case kLoadSpecial: {
        const auto* found = std::ranges::find(kSpecialMethods, function_.names[arg]);
        return found != std::end(kSpecialMethods) &&
               Emit(LOAD_SPECIAL, static_cast<int>(found - kSpecialMethods));
      }
      case kUnary:
        if (instruction.As<UnaryOperator>() == UnaryOperator::kNot) MakeBool();
        return Spell(instruction);
      case kCompare:
        return Spell(instruction) ||
               Emit(COMPARE_OP, dialect_.compare_shift == 0
                                    ? arg
                                    : arg << dialect_.compare_shift | kComparisonMasks[arg]);
      case kUnpackStar:
        return arg <= 0xff && instruction.second < kArgumentLimit >> 8 &&
               Emit(UNPACK_EX, instruction.second << 8 | arg);
      case kCall:
        return LowerCall();
      case kCallStar:
        if (dialect_.star_call_has_slot && arg == 0) Emit(PUSH_NULL);
        return instruction.two_call_slots == dialect_.Has(PUSH_NULL) && Emit(CALL_FUNCTION_EX, arg);
      case kMakeFunction:
        return LowerMakeFunction();
      case kJump:
        return Spell(instruction) || Spell({.opcode = kJump, .target = instruction.target});
      case kJumpIf:
        return LowerJumpIf();
      case kForIter:
        if (!dialect_.Has(END_FOR)) return Spell(instruction);
        ends_loop_[instruction.target] = true;
        return !GoesBackward() && Emit(FOR_ITER, 0, count_ + instruction.target);
      case kStartGenerator:
        return Spell(instruction) || (Emit(RETURN_GENERATOR) && Emit(POP_TOP));
      default:
        return Spell(instruction);
    }
  }

  // Such a frame is an array of the variables, then the cells. The cell opcodes count from the
  // first cell. STORE_FAST counts from the start, and nothing stops it at the cells: no compiler
  // uses that, but it is how a resumed frame gets its old cells back.
  bool LowerCellApart() {
    const Opcode opcode = current().opcode;
    const int cell = cell_of_slot_[current().arg];
    if (opcode == kMakeCell) return true;
    if (opcode == kLoadLocal) return Emit(LOAD_CLOSURE, cell);
    if (opcode == kStoreLocal) return Emit(STORE_FAST, variable_count_ + cell);
    return OperandOf(opcode) == Operand::kCellSlot && Spell({opcode, cell});
  }

  // A method load of what is no method leaves a NULL below the attribute.
  bool PushNullByMethodLoad() {
    const auto name = std::ranges::find(function_.names, "__class__") - function_.names.begin();
    if (name == std::ssize(function_.names)) function_.names.emplace_back("__class__");
    return LoadConstant(Constant()) && Emit(LOAD_METHOD, static_cast<int>(name)) && Emit(POP_TOP);
  }

  bool CopyByRotating(int depth) {
    if (depth == 2) return Emit(DUP_TOP_TWO) && Emit(POP_TOP);
    return Surface(depth) && Emit(DUP_TOP) && Rotate(depth + 1);
  }

  bool Rotate(int depth) {
    if (Spell({kRotate, depth})) return true;
    for (; depth > 1; --depth) Emit(SWAP, depth);
    return true;
  }

  // Brings the item at `depth` to the top.
  bool Surface(int depth) {
    for (int turn = 1; turn < depth; ++turn) Rotate(depth);
    return true;
  }

  bool LowerCall() {
    const Instruction& call = current();
    std::vector<Constant> keywords;
    keywords.reserve(call.keywords.size());
    for (const std::string& keyword : call.keywords) keywords.push_back(Constant::Text(keyword));
    const bool named = !keywords.empty();
    const int names = named ? AddConstant(Constant::TupleOf(std::move(keywords))) : 0;

    if (!call.two_call_slots) {
      if (!named) return Emit(CALL_FUNCTION, call.arg);
      return Emit(LOAD_CONST, names) && Emit(CALL_FUNCTION_KW, call.arg);
    }
    if (dialect_.Has(CALL_METHOD)) return !named && Emit(CALL_METHOD, call.arg);
    if (named && dialect_.Has(CALL_KW)) return Emit(LOAD_CONST, names) && Emit(CALL_KW, call.arg);
    if (named) Emit(KW_NAMES, names);
    if (dialect_.Has(PRECALL)) Emit(PRECALL, call.arg);
    return Emit(CALL, call.arg);
  }

  bool LowerMakeFunction() {
    const Instruction& instruction = current();
    if (dialect_.qualname_on_stack) {
      // Given no string, the function takes its name from its code.
      instruction.second < 0 ? LoadConstant(Constant()) : Emit(LOAD_CONST, instruction.second);
    }
    Emit(MAKE_FUNCTION, instruction.arg);
    if (!dialect_.Has(SET_FUNCTION_ATTRIBUTE)) return (instruction.arg & kAnnotate) == 0;
    for (const FunctionPart part : kPartsFromTop) {
      if ((instruction.arg & part) != 0) Emit(SET_FUNCTION_ATTRIBUTE, part);
    }
    return true;
  }

  bool LowerJumpIf() {
    Instruction jump = current();
    const auto condition = jump.As<Condition>();
    const bool on_none = condition == Condition::kNone || condition == Condition::kNotNone;
    if (!on_none) MakeBool();
    if (Spell(jump)) return true;
    if (dialect_.Has(JUMP_ABSOLUTE)) {
      const Native native = condition == Condition::kNone ? POP_JUMP_IF_TRUE : POP_JUMP_IF_FALSE;
      return LoadConstant(Constant()) && Emit(IS_OP) && Emit(native, 0, jump.target);
    }
    // Conditional jumps go only forward. Each condition's opposite is next to it.
    jump.arg ^= 1;
    jump.target = index_ + 1;
    return Spell(jump) && Emit(JUMP_BACKWARD, 0, current().target);
  }

  void MakeBool() {
    if (dialect_.Has(TO_BOOL)) Emit(TO_BOOL);
  }

  // What an exhausted FOR_ITER expects at its target, and then skips.
  void EmitLoopExit() {
    if (FallsThrough(function_.instructions[index_ - 1])) Emit(JUMP_FORWARD, 0, index_);
    labels_[count_ + index_] = static_cast<int>(natives_.size());
    Emit(END_FOR);
    if (dialect_.end_for_then_pop) Emit(dialect_.Has(POP_ITER) ? POP_ITER : POP_TOP);
  }

  bool Spell(const Instruction& instruction) {
    const bool backward = instruction.target != kNoTarget && instruction.target <= index_;
    const std::optional<NativeInstruction> native = SpellingOf(dialect_, instruction, backward);
    return native && Emit(native->opcode, native->arg, instruction.target);
  }

  bool LoadConstant(Constant value) { return Emit(LOAD_CONST, AddConstant(std::move(value))); }

  int AddConstant(Constant value) {
    const auto [entry, added] = added_.try_emplace(value.Key(), function_.constants.size());
    if (added) function_.constants.push_back(std::move(value));
    return entry->second;
  }

  // WriteNative refuses an opcode that the dialect lacks.
  bool Emit(Native opcode, int arg = 0, int label = kNoTarget) {
    natives_.push_back({opcode, arg, label, current().position,
                        dialect_.block_stack ? std::nullopt : current().handler});
    return true;
  }

  const Dialect& dialect_;
  Function& function_;
  const int count_;
  std::vector<int> labels_;
  std::vector<bool> ends_loop_;
  absl::flat_hash_map<std::string, int> added_;
  std::vector<NativeInstruction> natives_;
  std::vector<int> cell_of_slot_;
  int variable_count_ = 0;
  int index_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<NativeInstruction>> Lower(Function& function) {
  return Lowerer(function).Run();
}

}  // namespace sotd::bytecode
