#include "translator/simulator/machine/machine.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/helpers.h"
#include "translator/simulator/objects/finalizers.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/opcodes/handlers.h"

namespace sotd::simulator {
namespace {

using bytecode::Handler;

// Until these have run, a frame lacks the cells that resume code expects.
bool IsPrologue(Opcode opcode) {
  return opcode == Opcode::kMakeCell || opcode == Opcode::kCopyFreeVars ||
         opcode == Opcode::kResume || opcode == Opcode::kNop;
}

}  // namespace

Machine::Machine(Facts& facts, std::optional<Tick> stop_at)
    : Heap(facts), stop_at_(stop_at), tensors_(*this) {}

const Code& Machine::CodeOf(Value code) {
  code = Open(code);
  if (std::holds_alternative<Plain>(code->storage) && code->source) {
    const std::optional<Fact> digest = facts().Follow(Read::kDigest, {*code->source});
    const auto* bytes = digest ? facts().Specialize(*digest).As<Constant::Bytes>() : nullptr;
    if (bytes == nullptr) Refuse(Reason::kUnsupportedCode, "code that has no portable form");
    code->storage = Code{&facts().unguarded().CodeWithDigest(bytes->data), bytes->data};
  }
  const Code* storage = As<Code>(code);
  if (storage == nullptr) Refuse(Reason::kRaises, "not a code object");
  return *storage;
}

Value Machine::ConstantOfCode(Value code, int index) {
  Value& value = code_constants_[{code, index}];
  if (value != nullptr) return value;
  const Constant& constant = CodeOf(code).function->constants[index];
  const auto* nested = constant.As<Constant::NestedCode>();
  if (nested == nullptr) {
    value = Make(constant);
    if (constant.Is<Constant::FrozenSet>()) {
      TableOf(*this, value).history = {
          DeferredCall{helpers::scripts::kConstantOf, {code, Int(index)}}};
    }
    return value;
  }
  const Digest digest = facts().unguarded().AddCode(*nested->bytes);
  return value = New(Named("code"),
                     Code{&facts().unguarded().CodeWithDigest(digest), digest, code, index});
}

Frame& Machine::NewFrame(Value function, Value code) {
  const bytecode::Function* decoded = CodeOf(code).function;
  Spend(std::ssize(decoded->slots) / 16);
  return all_frames_.emplace_back(Frame{.function = Open(function),
                                        .code = Open(code),
                                        .decoded = decoded,
                                        .slots = Values(decoded->slots.size()),
                                        .called_at = safepoint_,
                                        .ops_before = tensors_.op_count()});
}

Value Machine::Run(Frame& frame, Tail tail, const std::function<void()>& first) {
  if (std::ssize(frames_) == kMaxDepth) {
    Refuse(Reason::kBudget, absl::StrCat("calls nested deeper than ", kMaxDepth));
  }
  const Frame* caller = frames_.empty() ? nullptr : frames_.back();
  frame.is_resumable =
      tail == Tail::kYes &&
      (caller == nullptr || (caller->is_resumable && !caller->instruction().in_handler));
  frame.exit = Frame::Exit::kNone;
  frames_.push_back(&frame);
  for (bool is_first = first != nullptr; frame.exit == Frame::Exit::kNone;) {
    try {
      if (std::exchange(is_first, false)) first();
      while (frame.exit == Frame::Exit::kNone) Step(frame);
    } catch (const Raised& raised) {
      if (!Unwind(frame, raised.exception)) {
        frames_.pop_back();
        throw;
      }
    }
  }
  frames_.pop_back();
  return frame.result;
}

void Machine::Step(Frame& frame) {
  frame.current = frame.next++;
  const bytecode::Instruction& instruction = frame.instruction();
  Spend(1);
  const bool is_safepoint =
      frame.is_resumable && !instruction.in_handler && !IsPrologue(instruction.opcode);
  if (is_safepoint) {
    safepoint_ = ticks_;
    if (ticks_ == stop_at_) throw Stopped{};
  }
  for (const Value value : finalizable_) {
    if (!IsHeldByFrame(value)) Refuse(Reason::kIdentity, kFinalizerMayRun);
  }
  if (std::ssize(frame.stack) != instruction.stack_depth) {
    throw Abort{absl::InternalError(
        absl::StrCat("the stack of ", frame.decoded->name, " is out of step at ", frame.current))};
  }
  Execute({*this, frame, instruction});
  if (is_safepoint && frame.next <= frame.current) growing_loops_.EndTurn(*this, frame);
}

bool Machine::IsHeldByFrame(Value value) const {
  const auto is_it = [value](Value held) {
    return held == value || (held != nullptr && held->same == value);
  };
  return std::ranges::any_of(frames_, [&](const Frame* frame) {
    return std::ranges::any_of(frame->slots, is_it) || std::ranges::any_of(frame->stack, is_it);
  });
}

bool Machine::Unwind(Frame& frame, Value exception) {
  const Handler* handler = frame.handler();
  if (handler == nullptr) return false;
  const auto depth = static_cast<size_t>(handler->depth);
  frame.stack.resize(depth);
  if (handler->entry == Handler::kTriples) {
    std::erase_if(frame.handling, [&](const Frame::Handling& old) { return old.depth >= depth; });
    frame.handling.push_back({exception, depth});
    frame.stack.insert(frame.stack.end(), {None(), None(), None(), New(Named("traceback")),
                                           exception, TypeOf(exception)});
  } else {
    if (handler->entry == Handler::kOffsetAndException) frame.stack.push_back(None());
    frame.stack.push_back(exception);
  }
  frame.next = handler->target;
  return true;
}

Value Machine::HandledException() const {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    if (!(*frame)->handling.empty()) return (*frame)->handling.back().exception;
  }
  return nullptr;
}

}  // namespace sotd::simulator
