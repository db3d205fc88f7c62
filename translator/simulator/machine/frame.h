#pragma once

#include <vector>

#include "translator/bytecode/function.h"
#include "translator/simulator/objects/object.h"

namespace sotd::simulator {

// One activation of a Python function. The decoder has checked every depth and index.
struct Frame {
  // An exception that a handler of this frame has caught and is not done with.
  struct Handling {
    Value exception;
    size_t depth;  // Of the stack, when it was caught.
  };
  enum class Exit : uint8_t { kNone, kReturn, kYield };

  Value function = nullptr;
  Value code = nullptr;
  const bytecode::Function* decoded = nullptr;
  Values slots;
  Values stack;
  Value names = nullptr;  // The namespace of a class body.
  std::vector<Handling> handling;
  int current = 0;  // The instruction that is running.
  int next = 0;
  bool has_given_locals = false;
  Exit exit = Exit::kNone;
  Value result = nullptr;  // What it returns or yields.

  // Whether real frames can stand in for this one and all its callers.
  bool is_resumable = false;
  Tick called_at = -1;  // The break point of the call that made it.
  size_t ops_before = 0;

  const bytecode::Instruction& instruction() const { return decoded->instructions[current]; }

  // That of the current instruction, or null. Some versions wrap a generator's whole body in one
  // that only converts StopIteration; the generator protocol does that here.
  const bytecode::Handler* handler() const {
    const std::optional<bytecode::Handler>& own = instruction().handler;
    const bool is_implicit = own && decoded->Suspends() && own->depth == 0 &&
                             own->entry == bytecode::Handler::kOffsetAndException;
    return own && !is_implicit ? &*own : nullptr;
  }
};

}  // namespace sotd::simulator
