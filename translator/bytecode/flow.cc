#include "translator/bytecode/flow.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>

#include "base/status_macros.h"

namespace sotd::bytecode {
namespace {

// What a stack item or a slot may be. Where paths meet, the bits are united.
using Traits = uint8_t;
constexpr Traits kPlainValue = 0;
constexpr Traits kMaybeNull = 1;
constexpr Traits kFromUnwinding = 2;

constexpr size_t kMaxBlocks = 20;  // CPython's own limit.
// In items visited. It bounds the time and memory that hostile code can take.
constexpr int64_t kFlowBudget = int64_t{1} << 28;

struct AbstractFrame {
  std::vector<Traits> stack;
  std::vector<Traits> slots;
  std::vector<Handler> blocks;
};

bool UniteTraits(std::vector<Traits>& into, const std::vector<Traits>& from) {
  bool changed = false;
  for (size_t i = 0; i < into.size(); ++i) {
    changed |= (from[i] & ~into[i]) != 0;
    into[i] |= from[i];
  }
  return changed;
}

// How many of the items that the instruction takes, from the bottom, it puts back untouched.
int KeptItems(const Instruction& instruction, StackEffect effect) {
  using enum Opcode;
  if (OperandOf(instruction.opcode) == Operand::kDepth) return instruction.arg;
  switch (instruction.opcode) {
    case kReraise:
    case kSetupBlock:
    case kExitWithException:
    case kExitWithTriple:
      return std::min(effect.pops, effect.pushes);
    case kMatchException:
      return 1;
    default:
      return 0;
  }
}

// Runs the function on abstract frames until they stop changing. It keeps one only where paths can
// meet, so that long straight code costs no more than its length.
class FlowAnalysis {
 public:
  explicit FlowAnalysis(Function& function)
      : function_(function),
        code_(function.instructions),
        null_above_(function.dialect->null_slot == NullSlot::kAboveCallable),
        is_target_(code_.size()),
        reached_(code_.size()),
        entries_(code_.size()),
        flow_{.may_be_unbound = std::vector<bool>(code_.size())} {
    for (const Instruction& instruction : code_) {
      if (instruction.target != kNoTarget) is_target_[instruction.target] = true;
      if (instruction.handler) is_target_[instruction.handler->target] = true;
    }
  }

  absl::StatusOr<Flow> Run() && {
    AbstractFrame start{.slots = std::vector<Traits>(function_.slots.size(), kMaybeNull)};
    std::fill_n(start.slots.begin(), function_.ParameterCount(), kPlainValue);
    RETURN_IF_ERROR(PassTo(0, start));
    while (!pending_.empty()) {
      const int index = pending_.extract(pending_.begin()).value();
      RETURN_IF_ERROR(RunFrom(index, *entries_[index]));
    }
    RETURN_IF_ERROR(DropUnreachable());
    return std::move(flow_);
  }

 private:
  using enum Opcode;

  absl::Status RunFrom(int index, AbstractFrame frame) {
    while (true) {
      RETURN_IF_ERROR(Record(index, frame));
      const Instruction& instruction = code_[index];
      if (instruction.handler) RETURN_IF_ERROR(Unwind(index, *instruction.handler, frame));
      if (CanJump(instruction)) {
        AbstractFrame jumped = frame;
        RETURN_IF_ERROR(Apply(index, /*jumped=*/true, jumped));
        RETURN_IF_ERROR(PassTo(instruction.target, jumped));
      }
      RETURN_IF_ERROR(Apply(index, /*jumped=*/false, frame));
      if (!FallsThrough(instruction)) return absl::OkStatus();
      if (index + 1 == std::ssize(code_)) return Fault(index, "runs off the end");
      if (is_target_[++index]) return PassTo(index, frame);
    }
  }

  absl::Status Record(int index, const AbstractFrame& frame) {
    Instruction& instruction = code_[index];
    reached_[index] = true;
    instruction.stack_depth = static_cast<int>(frame.stack.size());
    flow_.peak_stack_depth = std::max(flow_.peak_stack_depth, instruction.stack_depth);
    instruction.in_handler = instruction.opcode == kReraise ||
                             std::find_if(frame.stack.begin(), frame.stack.end(), [](Traits item) {
                               return (item & kFromUnwinding) != 0;
                             }) != frame.stack.end();
    if (function_.dialect->block_stack) {
      instruction.handler =
          frame.blocks.empty() ? std::nullopt : std::optional(frame.blocks.back());
    }
    const Operand operand = OperandOf(instruction.opcode);
    if (operand == Operand::kSlot || operand == Operand::kCellSlot) {
      flow_.may_be_unbound[index] = (frame.slots[instruction.arg] & kMaybeNull) != 0;
    }
    return Spend(index, frame.stack.size() + 1);
  }

  absl::Status Unwind(int index, const Handler& handler, AbstractFrame frame) {
    if (handler.depth > std::ssize(frame.stack)) {
      return Fault(index, "has less on the stack than its handler keeps");
    }
    constexpr int kItemsByEntry[] = {1, 2, 6};
    frame.stack.resize(handler.depth);
    frame.stack.resize(handler.depth + kItemsByEntry[handler.entry], kFromUnwinding);
    if (function_.dialect->block_stack) frame.blocks.pop_back();
    // An inlined comprehension borrows a cell's slot a few moves before its own handler begins, and
    // gives it back a few after. Those moves cannot raise.
    const Opcode opcode = code_[index].opcode;
    if (opcode == kSwap || opcode == kPop || opcode == kStoreLocal || opcode == kTakeLocal ||
        opcode == kMakeCell || opcode == kNop) {
      for (size_t slot = 0; slot < frame.slots.size(); ++slot) {
        if (function_.slots[slot].IsCell()) frame.slots[slot] = kPlainValue;
      }
    }
    return PassTo(handler.target, frame);
  }

  absl::Status PassTo(int index, const AbstractFrame& frame) {
    RETURN_IF_ERROR(Spend(index, frame.stack.size() + frame.slots.size()));
    std::unique_ptr<AbstractFrame>& entry = entries_[index];
    if (entry == nullptr) {
      entry = std::make_unique<AbstractFrame>(frame);
      pending_.insert(index);
      return absl::OkStatus();
    }
    if (entry->stack.size() != frame.stack.size() || entry->blocks != frame.blocks) {
      return Fault(index, "is reached with stacks that differ");
    }
    if (UniteTraits(entry->stack, frame.stack)) pending_.insert(index);
    if (UniteTraits(entry->slots, frame.slots)) pending_.insert(index);
    return absl::OkStatus();
  }

  absl::Status Apply(int index, bool jumped, AbstractFrame& frame) {
    const Instruction& instruction = code_[index];
    const StackEffect effect = EffectOf(instruction, jumped);
    std::vector<Traits>& stack = frame.stack;
    const int base = static_cast<int>(stack.size()) - effect.pops;
    if (base < 0) return Fault(index, "underflows the stack");
    if (MisusesNull(instruction, effect, stack.data() + base)) {
      return Fault(index, "can meet a NULL");
    }
    const Traits top = effect.pops > 0 ? stack.back() : kPlainValue;
    stack.resize(base + KeptItems(instruction, effect));
    stack.resize(base + effect.pushes, kPlainValue);

    switch (instruction.opcode) {
      case kPushNull:
        stack.back() = kMaybeNull;
        break;
      case kCopy:
        stack.back() = stack[base];
        break;
      case kSwap:
        std::swap(stack[base], stack.back());
        break;
      case kRotate:
        std::rotate(stack.begin() + base, stack.end() - 1, stack.end());
        break;
      case kLoadLocal:
      case kMakeCell:
        frame.slots[instruction.arg] = kPlainValue;
        break;
      case kStoreLocal:
        frame.slots[instruction.arg] = top & kMaybeNull;
        break;
      case kTakeLocal:
        stack.back() = std::exchange(frame.slots[instruction.arg], kMaybeNull);
        break;
      case kDeleteLocal:
        frame.slots[instruction.arg] = kMaybeNull;
        break;
      case kCopyFreeVars:
        std::fill_n(frame.slots.rbegin(), instruction.arg, kPlainValue);
        break;
      case kLoadMethod:
      case kLoadSuperMethod:
      case kLoadSpecial:
        stack[base + NullOffset()] = kMaybeNull;
        break;
      case kBeginHandling:
        stack[base] = stack.back() = kFromUnwinding;
        break;
      case kEnterWith:
        if (instruction.target != kNoTarget) return PushBlock(index, base + 1, frame);
        break;
      case kSetupBlock:
        return PushBlock(index, base, frame);
      case kPopBlock:
        if (frame.blocks.empty()) return Fault(index, "has no block to pop");
        frame.blocks.pop_back();
        break;
      case kReturn:
        if (base > 0 || !frame.blocks.empty()) return Fault(index, "leaves something on a stack");
        break;
      default:
        break;
    }
    return absl::OkStatus();
  }

  // `taken` is the lowest of the items that the instruction takes.
  bool MisusesNull(const Instruction& instruction, StackEffect effect, const Traits* taken) const {
    const Opcode opcode = instruction.opcode;
    if (opcode == kSwap || opcode == kRotate || opcode == kStoreLocal) return false;
    if (opcode == kPop && function_.dialect->pop_takes_null) return false;
    const bool by_depth = OperandOf(opcode) == Operand::kDepth;
    for (int i = 0; i < effect.pops; ++i) {
      const bool passed_over = by_depth && i > 0 && i < instruction.arg;
      const bool call_slot = instruction.two_call_slots && i == NullOffset();
      if ((taken[i] & kMaybeNull) != 0 && !passed_over && !call_slot) return true;
    }
    return false;
  }

  int NullOffset() const { return null_above_ ? 1 : 0; }

  absl::Status PushBlock(int index, int depth, AbstractFrame& frame) const {
    if (frame.blocks.size() == kMaxBlocks) return Fault(index, "overflows the block stack");
    frame.blocks.push_back({code_[index].target, depth, Handler::kTriples});
    return absl::OkStatus();
  }

  absl::Status DropUnreachable() {
    std::vector<int> moved_to(code_.size(), kNoTarget);
    int count = 0;
    for (int index = 0; index < std::ssize(code_); ++index) {
      if (!reached_[index]) continue;
      if (count != index) code_[count] = std::move(code_[index]);
      flow_.may_be_unbound[count] = flow_.may_be_unbound[index];
      moved_to[index] = count++;
    }
    code_.resize(count);
    flow_.may_be_unbound.resize(count);
    for (int index = 0; index < count; ++index) {
      Instruction& instruction = code_[index];
      if (instruction.handler) instruction.handler->target = moved_to[instruction.handler->target];
      if (instruction.target == kNoTarget) continue;
      instruction.target = moved_to[instruction.target];
      if (instruction.target == kNoTarget) return Fault(index, "names unreachable code");
    }
    return absl::OkStatus();
  }

  absl::Status Spend(int index, size_t items) {
    budget_ -= static_cast<int64_t>(items);
    return budget_ < 0 ? Fault(index, "is in code too large to analyze") : absl::OkStatus();
  }

  absl::Status Fault(int index, const char* fault) const {
    return Malformed(function_, index, fault);
  }

  Function& function_;
  std::vector<Instruction>& code_;
  const bool null_above_;
  std::vector<bool> is_target_;
  std::vector<bool> reached_;
  std::vector<std::unique_ptr<AbstractFrame>> entries_;
  std::set<int> pending_;  // Lowest first, which is close to the order of execution.
  int64_t budget_ = kFlowBudget;
  Flow flow_;
};

}  // namespace

absl::StatusOr<Flow> Analyze(Function& function) {
  RETURN_IF_ERROR(CheckOperands(function));
  ASSIGN_OR_RETURN(Flow flow, FlowAnalysis(function).Run());
  MarkLoops(function.instructions);
  return flow;
}

}  // namespace sotd::bytecode
