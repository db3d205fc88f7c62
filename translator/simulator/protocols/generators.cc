#include "translator/simulator/protocols/generators.h"

#include "translator/simulator/protocols/exceptions.h"

namespace sotd::simulator {
namespace {

using State = Generator::State;

Generator& IdleGenerator(Machine& m, Value value) {
  auto* generator = m.As<Generator>(value);
  if (generator == nullptr) Refuse(Reason::kOpaqueIterator, "a generator");
  if (generator->state == State::kRunning) Refuse(Reason::kRaises, "a generator calls itself");
  return *generator;
}

Resumption Advance(Machine& m, Generator& generator, const std::function<void()>& first) {
  generator.state = State::kRunning;
  try {
    const Value value = m.Run(*generator.frame, Tail::kNo, first);
    const bool is_finished = generator.frame->exit == Frame::Exit::kReturn;
    generator.state = is_finished ? State::kFinished : State::kSuspended;
    return {value, is_finished};
  } catch (const Raised& raised) {
    generator.state = State::kFinished;
    if (Matches(m, raised, "StopIteration"))
      Refuse(Reason::kRaises, "StopIteration in a generator");
    throw;
  }
}

bool IsDelegating(const Frame& frame) {
  return frame.instruction().opcode == bytecode::Opcode::kYieldFrom ||
         (frame.current > 0 &&
          frame.decoded->instructions[frame.current - 1].opcode == bytecode::Opcode::kSend);
}

}  // namespace

Value NewGenerator(Machine& m, Frame& frame) {
  const Frame* creator = m.frames().empty() ? nullptr : m.frames().back();
  return m.watched().emplace_back(m.New(m.Named("generator"), Generator{&frame, creator}));
}

Resumption Send(Machine& m, Value value, Value sent) {
  Generator& generator = IdleGenerator(m, value);
  if (generator.state == State::kFinished) return {m.None(), true};
  if (generator.state == State::kSuspended) {
    generator.frame->stack.push_back(sent);
  } else if (!m.IsNone(sent)) {
    Refuse(Reason::kRaises, "a value is sent to a new generator");
  }
  return Advance(m, generator, nullptr);
}

Resumption ThrowInto(Machine& m, Value value, Value exception) {
  Generator& generator = IdleGenerator(m, value);
  if (generator.state != State::kSuspended) {
    generator.state = State::kFinished;
    RaiseObject(m, exception);
  }
  if (IsDelegating(*generator.frame)) Refuse(Reason::kNativeCall, "throw() into `yield from`");
  return Advance(m, generator, [&] { RaiseObject(m, exception); });
}

bool NeedsCleanup(const Generator& generator) {
  return generator.state == State::kSuspended && generator.frame->handler() != nullptr;
}

}  // namespace sotd::simulator
