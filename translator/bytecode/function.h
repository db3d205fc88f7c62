// A code object, decoded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/constant.h"
#include "translator/bytecode/dialect.h"
#include "translator/bytecode/instruction.h"

namespace sotd::v1 {
class Code;
}

namespace sotd::bytecode {

// Bits of co_flags.
enum CodeFlag : uint32_t {
  kOptimized = 0x1,
  kNewLocals = 0x2,
  kVarArgs = 0x4,
  kVarKeywords = 0x8,
  kGenerator = 0x20,
  kCoroutine = 0x80,
  kIterableCoroutine = 0x100,
  kAsyncGenerator = 0x200,
  kHasDocstring = 0x4000000,
};

// A variable of the frame. A name may own two slots.
struct Slot {
  enum Kind : uint8_t {
    kLocal,
    kCapturedLocal,  // A local, such as an argument, that kMakeCell turns into a cell.
    kCell,
    kFree,
  };

  std::string name;
  Kind kind = kLocal;

  bool IsCell() const { return kind != kLocal; }
  bool IsVariable() const { return kind == kLocal || kind == kCapturedLocal; }  // In co_varnames.
};

struct Function {
  const Dialect* dialect = nullptr;
  std::string name;
  std::string qualified_name;  // Empty if the dialect keeps none.
  int argument_count = 0;      // Positional ones.
  int positional_only_count = 0;
  int keyword_only_count = 0;
  uint32_t flags = 0;

  // Parameters (positional, keyword-only, *args, **kwargs), other locals, cells, free variables.
  // A call binds the parameters alone: on every version, instructions fill the cell and free slots.
  std::vector<Slot> slots;
  std::vector<std::string> names;
  // The code's own constants, then those that opcodes implied, such as Named AssertionError.
  std::vector<Constant> constants;
  int own_constant_count = 0;
  std::vector<Instruction> instructions;

  int ParameterCount() const;
  bool HasDocstring() const;  // It is then the first constant.
                              // Whether a plain generator yields there, and can never yield again.
  bool IsLastYield(int index) const;
  // Whether a call returns a generator or a coroutine.
  bool Suspends() const {
    return (flags & (kGenerator | kCoroutine | kIterableCoroutine | kAsyncGenerator)) != 0;
  }
};

// Fails with kInvalidArgument on malformed code. In the result every instruction is reachable,
// every operand is in range, each instruction has one stack depth, no path underflows the stack or
// runs off the end, and a NULL reaches only the instructions whose comments mention it, or is moved
// by kSwap and kRotate. The types of values are not checked.
absl::StatusOr<Function> Decode(const Dialect& dialect, const v1::Code& code);

// Lays out the instructions and computes the tables and the stack size. Ignores what analysis
// finds, and drops what is unreachable. Fails with kInvalidArgument where Decode would, or if the
// dialect cannot express an instruction.
absl::StatusOr<v1::Code> Assemble(Function function);

// Checks assembled bytes: all that Decode checks, that the stack size suffices, and that no load
// which the interpreter trusts can meet an unbound slot.
absl::Status Verify(const Dialect& dialect, const v1::Code& code);

// One line for each instruction. Stable, for tests and logs.
std::string Dump(const Function& function);

}  // namespace sotd::bytecode
