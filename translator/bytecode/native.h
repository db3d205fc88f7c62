// The instructions of real interpreters, without their prefixes, caches and offsets.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/bytecode/dialect.h"
#include "translator/bytecode/instruction.h"

namespace sotd::v1 {
class Code;
}

namespace sotd::bytecode {

// Every opcode of every version, under CPython's own name.
enum class Native : uint8_t {
#define SOTD_NATIVE(name, ...) name,
#include "translator/bytecode/opcodes.inc"
#undef SOTD_NATIVE
};

std::string_view NameOf(Native opcode);

// What one version makes of a Native.
struct NativeOpcode {
  enum Argument : uint8_t { kUnused, kNumber, kForward, kBackward, kAbsolute };

  int number = -1;  // Stays so if the version lacks it.
  int cache_units = 0;
  Argument argument = kUnused;

  bool HasTarget() const { return argument >= kForward; }
};

// Above any count or index of real code, and low enough for sums of a few to fit an int.
inline constexpr int kArgumentLimit = 1 << 24;

// Both kinds of target are indices among native instructions.
struct NativeInstruction {
  Native opcode;
  int arg = 0;
  int target = kNoTarget;
  std::optional<Position> position;
  std::optional<Handler> handler;
};

absl::StatusOr<std::vector<NativeInstruction>> ReadNative(const Dialect& dialect,
                                                          const v1::Code& code);

// Sets the instructions and both tables of `code`. Fails if a jump goes the wrong way.
absl::Status WriteNative(const Dialect& dialect, std::vector<NativeInstruction> instructions,
                         v1::Code& code);

}  // namespace sotd::bytecode
