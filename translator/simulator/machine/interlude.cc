#include "translator/simulator/machine/interlude.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/attributes.h"

namespace sotd::simulator {
namespace {

// What a value will probably be. A result of the first four kinds has the greatest of its
// operands'.
struct Guess {
  enum Kind : uint8_t {
    kNull,
    kPlain,   // A number, a string, a pure built-in, or a container of such.
    kNumpy,   // A function of NumPy's, or an array that a simulation can compute.
    kData,    // Any other array, or what is made from one.
    kReader,  // A tensor's `numpy`.
    kNumberReader,
    kItem,  // Of a loop that has begun. The loop's variable stays what it was.
    kObject,
  };

  Kind kind = kNull;
  Value value = nullptr;  // Of an object, if known. It has not been looked at yet.

  friend bool operator==(const Guess&, const Guess&) = default;
};
using Guesses = std::vector<Guess>;

Guess GuessOf(Value value) { return {value == nullptr ? Guess::kNull : Guess::kObject, value}; }

bool IsPureBuiltin(std::string_view name) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"abs", "bool", "enumerate", "float", "int", "len", "list",
                                       "max", "min", "range", "round", "sum", "tuple", "zip"});
  return name.starts_with("math.") || std::ranges::count(kNames, name) > 0;
}

Guess::Kind KindOfObject(Machine& m, Value value) {
  // The text of a string is not asked for until a simulation needs it.
  if (value->source && m.facts().unguarded().HasType(value->source->handle, {"str", "bytes"}))
    return Guess::kPlain;
  if (IsBoundMethod(m, value)) {
    const std::string& name = m.NameOf(m.GetField(value, "method.__func__"));
    if (name == "Tensor.numpy") return Guess::kReader;
    return name.starts_with("numpy.") ? KindOfObject(m, m.GetField(value, "method.__self__"))
                                      : Guess::kObject;
  }
  const std::string& type = m.TypeNameOf(value);
  if (type == "numpy.ndarray") {
    const Computed* made = m.As<Computed>(value);
    return made == nullptr || made->formula->has_inputs ? Guess::kData : Guess::kNumpy;
  }
  if (m.NameOf(value).starts_with("numpy.")) return Guess::kNumpy;
  const bool is_plain = m.IsScalar(value) || IsNumpyScalar(type) || type == "core.Size" ||
                        type == "slice" || type == "range" || IsPureBuiltin(m.NameOf(value));
  return is_plain ? Guess::kPlain : Guess::kObject;
}

// Follows every path from one instruction of a frame, until it comes to what might call an op.
class Lookahead {
 public:
  struct State {
    Guesses slots;
    Guesses stack;

    friend bool operator==(const State&, const State&) = default;
  };
  // What an instruction does. All from kRead on would break the graph, or burden the guards.
  enum class Work : uint8_t { kRefused, kOther, kReturn, kRead, kCompute, kWrite };
  struct Visit {
    State before;
    Work work = Work::kRefused;
  };

  // `steps_left` is shared with the look into each function that the frame calls.
  Lookahead(Machine& m, Frame frame, int depth, int& steps_left)
      : m_(&m), frame_(std::move(frame)), depth_(depth), steps_left_(&steps_left) {}

  // With `is_read`, the first instruction is known to read a tensor, in whatever way.
  void Follow(State state, bool is_read) {
    std::set<int> pending = {frame_.current};
    visits_[frame_.current].before = std::move(state);
    while (!pending.empty() && (*steps_left_)-- > 0) {
      const int index = pending.extract(pending.begin()).value();
      const bytecode::Instruction& instruction = frame_.decoded->instructions[index];
      Visit& visit = visits_[index];
      State after = visit.before;
      visit.work = Try(instruction, after);
      if (visit.work == Work::kRefused && is_read && index == frame_.current) {
        after = visit.before;
        visit.work = Work::kRead;
        Replace(instruction, after.stack, {Guess::kPlain});
      }
      if (visit.work == Work::kRefused) continue;
      for (const int next : Successors(index)) {
        if (Arrive(next, after)) pending.insert(next);
      }
    }
  }

  const std::map<int, Visit>& visits() const { return visits_; }

  // The instructions on the ways to some work with arrays, or to the end of the frame.
  std::set<int> Worthwhile() const {
    std::set<int> reached;
    for (std::vector<int> pending = {frame_.current}; !pending.empty();) {
      const int index = pending.back();
      pending.pop_back();
      if (IsRefused(index) || BeginsRefusedLoop(index) || !reached.insert(index).second) continue;
      std::ranges::copy(Successors(index), std::back_inserter(pending));
    }
    std::set<int> kept;
    const auto is_kept = [&](int index) { return kept.contains(index); };
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (auto index = reached.rbegin(); index != reached.rend(); ++index) {
        if (visits_.at(*index).work != Work::kOther ||
            std::ranges::any_of(Successors(*index), is_kept))
          has_grown |= kept.insert(*index).second;
      }
    }
    return kept;
  }

 private:
  using enum Opcode;

  static constexpr std::pair<Guess, Work> kRefusal = {{}, Work::kRefused};

  std::vector<int> Successors(int index) const {
    const bytecode::Instruction& instruction = frame_.decoded->instructions[index];
    std::vector<int> next;
    if (FallsThrough(instruction)) next.push_back(index + 1);
    if (CanJump(instruction)) next.push_back(instruction.target);
    return next;
  }

  bool IsRefused(int index) const { return visits_.at(index).work == Work::kRefused; }

  // Whether the interpreter could not run all the instructions in that range, errors aside.
  bool HasGap(int begin, int end) const {
    const auto is_gap = [&](int index) {
      if (!IsRefused(index)) return false;
      while (Successors(index) == std::vector{index + 1}) ++index;
      return frame_.decoded->instructions[index].opcode != kRaise;
    };
    return std::any_of(visits_.lower_bound(begin), visits_.lower_bound(end),
                       [&](const auto& visit) { return is_gap(visit.first); });
  }

  // A continuation could not look ahead in an iterator that the interpreter has made.
  bool BeginsRefusedLoop(int index) const {
    const std::vector<bytecode::Instruction>& code = frame_.decoded->instructions;
    return code[index].opcode == kGetIter &&
           (code[index + 1].opcode != kForIter || HasGap(index, code[index + 1].target));
  }

  // Whether that tells anything new about the state before the instruction.
  bool Arrive(int index, State state) {
    state.stack.resize(frame_.decoded->instructions[index].stack_depth);  // A loop may have ended.
    const auto [visit, is_first] = visits_.try_emplace(index, Visit{state});
    if (is_first) return true;
    State& known = visit->second.before;
    const auto join = [&](Guess a, Guess b) { return Join(a, b); };
    std::ranges::transform(state.slots, known.slots, state.slots.begin(), join);
    std::ranges::transform(state.stack, known.stack, state.stack.begin(), join);
    return std::exchange(known, state) != state;
  }

  Guess Join(Guess a, Guess b) {
    if (a == b || b.kind == Guess::kNull) return a;
    if (a.kind == Guess::kNull) return b;
    const Guess::Kind kind = std::max(KindOf(a), KindOf(b));
    return {kind <= Guess::kData ? kind : Guess::kObject};
  }

  Guess::Kind KindOf(Guess guess) {
    try {
      return guess.value == nullptr ? guess.kind : KindOfObject(*m_, guess.value);
    } catch (const Interrupt&) {
      return Guess::kObject;
    }
  }

  Guess::Kind Greatest(const Guesses& guesses) {
    Guess::Kind kind = Guess::kPlain;
    for (const Guess guess : guesses) kind = std::max(kind, KindOf(guess));
    return kind <= Guess::kData ? kind : Guess::kObject;
  }

  static void Replace(const bytecode::Instruction& instruction, Guesses& stack, Guess result) {
    const bytecode::StackEffect effect = EffectOf(instruction);
    stack.resize(stack.size() - effect.pops);
    stack.insert(stack.end(), effect.pushes, result);
  }

  Work Try(const bytecode::Instruction& instruction, State& state) {
    // Resume code relies on this. The body of a callee is not copied, so it may have any handlers.
    if (depth_ == 0 && instruction.handler != frame_.instruction().handler &&
        instruction.opcode != kJump)
      return Work::kRefused;
    try {
      const size_t ops = m_->tensors().op_count();
      const Work work = Apply(instruction, state);
      return m_->tensors().op_count() == ops ? work : Work::kRefused;
    } catch (const Interrupt&) {
      return Work::kRefused;
    } catch (const Raised&) {
      return Work::kRefused;
    }
  }

  Work Apply(const bytecode::Instruction& instruction, State& state) {
    Guesses& stack = state.stack;
    const Guesses operands(stack.end() - EffectOf(instruction).pops, stack.end());
    const auto give = [&](Guess result, Work work = Work::kOther) {
      Replace(instruction, stack, result);
      return work;
    };
    const auto compute = [&](Guess::Kind kind, Work work = Work::kCompute) {
      return kind > Guess::kData ? Work::kRefused
                                 : give({kind}, kind == Guess::kData ? work : Work::kOther);
    };
    switch (instruction.opcode) {
      case kNop:
      case kResume:
      case kPop:
      case kPushNull:
      case kJump:
      case kDeleteLocal:
        return give({});
      case kCopy:
        stack.push_back(operands.front());
        return Work::kOther;
      case kSwap:
        std::swap(stack.back(), *(stack.end() - instruction.arg));
        return Work::kOther;
      case kRotate:
        std::rotate(stack.end() - instruction.arg, stack.end() - 1, stack.end());
        return Work::kOther;
      case kLoadConst:
        return give({Guess::kPlain});
      case kLoadLocal:
        return give(state.slots[instruction.arg]);
      case kStoreLocal:
        if (Guess& slot = state.slots[instruction.arg];
            operands[0].kind != Guess::kItem || slot.kind == Guess::kNull)
          slot = operands[0];
        return give({});
      case kCopyFreeVars:
      case kLoadCell:
      case kLoadGlobal:
        frame_.stack = {nullptr};
        Execute({*m_, frame_, instruction});
        return give(GuessOf(frame_.stack.back()));
      case kLoadAttr:
      case kLoadMethod: {
        const Guess member = Member(operands[0], frame_.decoded->names[instruction.arg]);
        if (member.kind == Guess::kNull) return Work::kRefused;
        give({});
        stack.back() = member;
        return Work::kOther;
      }
      case kBuildTuple:
      case kBuildList:
      case kBuildSlice:
        return give({Greatest(operands)});
      case kLoadItem:
        return compute(KindOfSubscript(operands[0], operands));
      case kStoreItem:
        return compute(KindOfSubscript(operands[1], operands), Work::kWrite);
      case kBinary:
        return compute(Greatest(operands),
                       instruction.second != 0 && KindOf(operands[0]) >= Guess::kNumpy
                           ? Work::kWrite
                           : Work::kCompute);
      case kJumpIf:
        if (instruction.As<bytecode::Condition>() >= bytecode::Condition::kNone) return give({});
        return compute(Greatest(operands));
      case kUnpack:
        return operands[0].kind == Guess::kItem ? give(operands[0]) : compute(Greatest(operands));
      case kUnary:
      case kCompare:
      case kGetIter:
        return compute(Greatest(operands));
      case kListExtend:
        if (instruction.arg != 1) return Work::kRefused;
        return compute(Greatest(operands), Work::kOther);
      case kForIter:
        stack.push_back(operands[0].kind <= Guess::kData ? operands[0] : Guess{Guess::kItem});
        return Work::kOther;
      case kReturn:
        result_ = Join(result_, operands[0]);
        return Work::kReturn;
      case kCall: {
        const auto [result, work] = FollowCall(instruction, operands);
        return give(result, work);
      }
      default:
        return Work::kRefused;
    }
  }

  // Of kind kNull if there is no telling.
  Guess Member(Guess owner, const std::string& name) {
    if (const Guess::Kind kind = KindOf(owner); kind <= Guess::kData) return {kind};
    if (name == "numpy") return {Guess::kReader};
    if (name == "item" || name == "tolist") return {Guess::kNumberReader};
    return GuessOf(owner.value == nullptr ? nullptr : GetAttribute(*m_, owner.value, name));
  }

  // An array takes anything for an index or an item, and only reads a tensor.
  Guess::Kind KindOfSubscript(Guess container, const Guesses& operands) {
    const Guess::Kind kind = KindOf(container);
    const bool is_array = kind == Guess::kNumpy || kind == Guess::kData;
    return is_array ? std::min(Greatest(operands), Guess::kData) : Greatest(operands);
  }

  std::pair<Guess, Work> FollowCall(const bytecode::Instruction& call, Guesses operands) {
    const auto slots_end = operands.end() - call.arg;
    operands.erase(std::remove(operands.begin(), slots_end, Guess{}), slots_end);
    if (operands.empty()) return kRefusal;
    const Guess::Kind callee = KindOf(operands[0]);
    if (callee == Guess::kReader) return {{Guess::kData}, Work::kRead};
    if (callee == Guess::kNumberReader) return {{Guess::kPlain}, Work::kRead};
    if (callee <= Guess::kData) {
      const Guess::Kind kind = KindOfSubscript(operands[0], operands);
      if (kind > Guess::kData) return kRefusal;
      return {{kind}, kind == Guess::kData ? Work::kCompute : Work::kOther};
    }
    const auto is_data = [&](Guess each) { return KindOf(each) == Guess::kData; };
    if (operands[0].value == nullptr || std::ranges::none_of(operands, is_data)) return kRefusal;
    return FollowFunction(operands[0].value, {operands.begin() + 1, operands.end()}, call.keywords);
  }

  // The interpreter takes a function whole, or not at all.
  std::pair<Guess, Work> FollowFunction(Value function, Guesses arguments,
                                        const std::vector<std::string>& keywords) {
    constexpr int kDeepest = 2;
    if (IsBoundMethod(*m_, function)) {
      arguments.insert(arguments.begin(), GuessOf(m_->GetField(function, "method.__self__")));
      function = m_->GetField(function, "method.__func__");
    }
    if (depth_ == kDeepest || m_->TypeNameOf(function) != "function") return kRefusal;
    const Frame& frame = m_->NewFrame(function, m_->GetField(function, "function.__code__"));
    const bytecode::Function& code = *frame.decoded;
    const auto named = arguments.end() - std::ssize(keywords);
    if (code.Suspends() || named - arguments.begin() > code.argument_count) return kRefusal;
    Guesses slots(arguments.begin(), named);
    slots.resize(code.ParameterCount(), {Guess::kPlain});  // As nearly all defaults are.
    for (auto argument = named; const std::string& keyword : keywords) {
      const auto slot = std::ranges::find(code.slots, keyword, &bytecode::Slot::name);
      if (slot - code.slots.begin() >= std::ssize(slots)) return kRefusal;
      slots[slot - code.slots.begin()] = *argument++;
    }
    slots.resize(frame.slots.size());
    Lookahead body(*m_, frame, depth_ + 1, *steps_left_);
    body.Follow({std::move(slots)}, /*is_read=*/false);
    if (body.HasGap(0, static_cast<int>(code.instructions.size()))) return kRefusal;
    Work most = Work::kCompute;
    for (const auto& [index, visit] : body.visits_) most = std::max(most, visit.work);
    return {body.result_, most};
  }

  Machine* m_;
  Frame frame_;
  int depth_;  // Of calls, from the frame that has the break.
  int* steps_left_;
  std::map<int, Visit> visits_;
  Guess result_;
};

}  // namespace

Interlude FindInterlude(Machine& m, Reason reason, bool is_glance) {
  using Work = Lookahead::Work;
  // The guards give up on a large array as if it had raised.
  constexpr std::array kOfArrays = {Reason::kTensorData, Reason::kNativeArray, Reason::kNativeCall,
                                    Reason::kLiveObject, Reason::kRaises};
  if (std::ranges::count(kOfArrays, reason) == 0) return {};
  const Frame& frame = *m.frames().back();
  Lookahead::State state;
  std::ranges::transform(frame.slots, std::back_inserter(state.slots), GuessOf);
  std::ranges::transform(frame.stack, std::back_inserter(state.stack), GuessOf);
  constexpr int kMostSteps = 20'000;
  int steps_left = kMostSteps;
  Lookahead ahead(m, frame, 0, steps_left);
  ahead.Follow(std::move(state), reason == Reason::kTensorData);
  if (ahead.visits().at(frame.current).work < Work::kRead) return {};

  Interlude interlude;
  bool gains = false;
  for (const int index : ahead.Worthwhile()) {
    const Work work = ahead.visits().at(index).work;
    interlude.instructions.push_back(index);
    interlude.reads_tensor |= work == Work::kRead;
    // A glance lets appends keep their room, which is given up only to save a break.
    gains |= index != frame.current && work >= (is_glance ? Work::kWrite : Work::kCompute);
  }
  return gains ? interlude : Interlude{};
}

}  // namespace sotd::simulator
