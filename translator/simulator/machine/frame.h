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

  // Whether the interpreter could take over this frame and all its callers at a break.
  bool is_resumable = false;
  Tick called_at = -1;  // The safepoint before the call that made it.
  int resumed_at = -1;  // The instruction at which it went on after a break.
  // How many ops the graph had by then.
  size_t ops_before = 0;

  const bytecode::Instruction& instruction() const { return decoded->instructions[current]; }

  // The current instruction's exception handler, or null. Some Pythons wrap a generator's whole
  // body in one that only converts StopIteration. That one is skipped: generators.cc does its job.
  const bytecode::Handler* handler() const {
    const std::optional<bytecode::Handler>& own = instruction().handler;
    const bool is_implicit = own && decoded->Suspends() && own->depth == 0 &&
                             own->entry == bytecode::Handler::kOffsetAndException;
    return own && !is_implicit ? &*own : nullptr;
  }
};

}  // namespace sotd::simulator
