#pragma once

// One handler for each opcode, in files by topic. instruction.h gives their stack effects.
//
// A handler may change the frame and then refuse: a simulation that is interrupted starts over.

#include <array>
#include <string>

#include "translator/bytecode/instruction.h"
#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

using bytecode::Opcode;

// An instruction that is being run.
struct Execution {
  Machine& m;
  Frame& frame;
  const bytecode::Instruction& instruction;

  int arg() const { return instruction.arg; }
  const std::string& name() const { return frame.decoded->names[instruction.arg]; }
  Value& slot() const { return frame.slots[instruction.arg]; }

  // Depth 1 is the top.
  Value& Peek(int depth = 1) const { return *(frame.stack.end() - depth); }
  void Push(Value value) const { frame.stack.push_back(value); }
  Value Pop() const;            // Refuses a NULL.
  Values Pop(int count) const;  // The deepest first.
  void Drop(int count) const { frame.stack.resize(frame.stack.size() - count); }
  // Fills the two slots of a call.
  void PushCallable(Value callable) const;
  void Jump() const { frame.next = instruction.target; }
};

class Handlers {
 public:
  using Handler = void (*)(const Execution&);

  Handler& operator[](Opcode opcode) { return handlers_[static_cast<size_t>(opcode)]; }

 private:
  std::array<Handler, static_cast<size_t>(Opcode::kOpaque) + 1> handlers_ = {};
};

void AddVariableOpcodes(Handlers& on);
void AddExpressionOpcodes(Handlers& on);
void AddContainerOpcodes(Handlers& on);
void AddCallOpcodes(Handlers& on);
void AddControlOpcodes(Handlers& on);
void AddExceptionOpcodes(Handlers& on);
void AddPatternOpcodes(Handlers& on);

void Execute(const Execution& x);

}  // namespace sotd::simulator
