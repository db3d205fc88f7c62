#include "translator/bytecode/native.h"

#include <array>
#include <string>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "sotd/v1/code.pb.h"
#include "translator/bytecode/tables.h"

namespace sotd::bytecode {
namespace {

const NativeOpcode& Describe(const Dialect& dialect, Native opcode) {
  return dialect.opcodes[static_cast<int>(opcode)];
}

std::array<std::optional<Native>, 256> OpcodesByNumber(const Dialect& dialect) {
  std::array<std::optional<Native>, 256> opcodes;
  for (size_t i = 0; i < dialect.opcodes.size(); ++i) {
    if (const int number = dialect.opcodes[i].number; number >= 0) {
      opcodes[number] = static_cast<Native>(i);
    }
  }
  return opcodes;
}

// Turns the unit in `target` into an index.
absl::Status ResolveUnit(const std::vector<int>& index_at, int& target) {
  if (target < 0 || target >= std::ssize(index_at) || index_at[target] == kNoTarget) {
    return absl::InvalidArgumentError(
        absl::StrFormat("control passes to unit %d, where no instruction starts", target));
  }
  target = index_at[target];
  return absl::OkStatus();
}

int PrefixesFor(int arg) { return arg > 0xffff ? 2 : arg > 0xff ? 1 : 0; }

// Sets the argument of each jump. Returns the first unit of each instruction, then the end.
std::vector<int> LayOut(const Dialect& dialect, std::vector<NativeInstruction>& instructions) {
  std::vector<int> starts(instructions.size() + 1);
  // Arguments only grow from one round to the next, so this ends.
  for (bool grew = true; grew;) {
    for (size_t i = 0; i < instructions.size(); ++i) {
      starts[i + 1] = starts[i] + PrefixesFor(instructions[i].arg) + 1 +
                      Describe(dialect, instructions[i].opcode).cache_units;
    }
    grew = false;
    for (size_t i = 0; i < instructions.size(); ++i) {
      NativeInstruction& jump = instructions[i];
      const NativeOpcode& opcode = Describe(dialect, jump.opcode);
      if (!opcode.HasTarget()) continue;
      int arg = starts[jump.target];
      if (opcode.argument == NativeOpcode::kForward) arg -= starts[i + 1];
      if (opcode.argument == NativeOpcode::kBackward) arg = starts[i + 1] - arg;
      grew |= PrefixesFor(arg) != PrefixesFor(jump.arg);
      jump.arg = arg;
    }
  }
  return starts;
}

}  // namespace

std::string_view NameOf(Native opcode) {
  static constexpr std::string_view kNames[] = {
#define SOTD_NATIVE(name, ...) #name,
#include "translator/bytecode/opcodes.inc"
#undef SOTD_NATIVE
  };
  return kNames[static_cast<int>(opcode)];
}

absl::StatusOr<std::vector<NativeInstruction>> ReadNative(const Dialect& dialect,
                                                          const v1::Code& code) {
  const std::string& bytes = code.instructions();
  if (bytes.size() % 2 != 0 || bytes.size() >= kArgumentLimit) {
    return absl::InvalidArgumentError(absl::StrFormat("no code has %d bytes", bytes.size()));
  }
  const int unit_count = static_cast<int>(bytes.size() / 2);
  ASSIGN_OR_RETURN(const auto positions, ReadLineTable(dialect, code.line_table(), unit_count));
  ASSIGN_OR_RETURN(const auto handlers, ReadExceptionTable(code.exception_table(), unit_count));
  const auto opcodes = OpcodesByNumber(dialect);

  std::vector<NativeInstruction> instructions;
  std::vector<int> index_at(unit_count, kNoTarget);
  for (int unit = 0, start = 0, prefix = 0; unit < unit_count;) {
    const size_t offset = size_t{2} * unit;
    const std::optional<Native> opcode = opcodes[static_cast<uint8_t>(bytes[offset])];
    const int arg = prefix << 8 | static_cast<uint8_t>(bytes[offset + 1]);
    if (!opcode || prefix >= kArgumentLimit >> 8) {
      return absl::InvalidArgumentError(absl::StrFormat("unit %d holds no instruction", unit));
    }
    const NativeOpcode& info = Describe(dialect, *opcode);
    const int next = unit + 1 + info.cache_units;
    if (next > unit_count) return absl::InvalidArgumentError("the last instruction is cut short");
    prefix = *opcode == Native::EXTENDED_ARG ? arg : 0;
    if (*opcode != Native::EXTENDED_ARG) {
      NativeInstruction instruction{*opcode, 0, kNoTarget, positions[unit], handlers[unit]};
      if (info.argument == NativeOpcode::kNumber) instruction.arg = arg;
      if (info.argument == NativeOpcode::kForward) instruction.target = next + arg;
      if (info.argument == NativeOpcode::kBackward) instruction.target = next - arg;
      if (info.argument == NativeOpcode::kAbsolute) instruction.target = arg;
      index_at[start] = static_cast<int>(instructions.size());
      instructions.push_back(instruction);
      start = next;
    }
    unit = next;
  }

  for (NativeInstruction& instruction : instructions) {
    if (Describe(dialect, instruction.opcode).HasTarget()) {
      RETURN_IF_ERROR(ResolveUnit(index_at, instruction.target));
    }
    if (instruction.handler) RETURN_IF_ERROR(ResolveUnit(index_at, instruction.handler->target));
  }
  return instructions;
}

absl::Status WriteNative(const Dialect& dialect, std::vector<NativeInstruction> instructions,
                         v1::Code& code) {
  for (NativeInstruction& instruction : instructions) {
    const NativeOpcode& opcode = Describe(dialect, instruction.opcode);
    if (opcode.number < 0 || opcode.HasTarget() != (instruction.target != kNoTarget)) {
      return absl::InvalidArgumentError(absl::StrFormat("Python 3.%d has no such %s", dialect.minor,
                                                        std::string(NameOf(instruction.opcode))));
    }
    if (opcode.argument != NativeOpcode::kNumber) instruction.arg = 0;
  }
  const std::vector<int> starts = LayOut(dialect, instructions);

  std::string bytes;
  UnitPositions positions;
  UnitHandlers handlers;
  for (size_t i = 0; i < instructions.size(); ++i) {
    NativeInstruction& instruction = instructions[i];
    if (instruction.arg < 0 || instruction.arg >= kArgumentLimit) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s cannot take %d", std::string(NameOf(instruction.opcode)), instruction.arg));
    }
    for (int rest = PrefixesFor(instruction.arg); rest >= 0; --rest) {
      const Native opcode = rest > 0 ? Native::EXTENDED_ARG : instruction.opcode;
      bytes.push_back(static_cast<char>(Describe(dialect, opcode).number));
      bytes.push_back(static_cast<char>(instruction.arg >> 8 * rest));
    }
    const size_t end = starts[i + 1];
    bytes.resize(2 * end);
    positions.resize(end, instruction.position);
    if (instruction.handler) instruction.handler->target = starts[instruction.handler->target];
    handlers.resize(end, instruction.handler);
  }
  code.set_instructions(std::move(bytes));
  code.set_line_table(WriteLineTable(dialect, positions));
  code.set_exception_table(WriteExceptionTable(handlers));
  return absl::OkStatus();
}

}  // namespace sotd::bytecode
