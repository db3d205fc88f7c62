#include "translator/bytecode/dialect.h"

#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {
namespace {

template <int kColumn>
constexpr auto kOpcodeColumn = [] {
  using enum NativeOpcode::Argument;
  return std::array{
#define SOTD_NATIVE(name, ...) std::to_array<NativeOpcode>({__VA_ARGS__})[kColumn],
#include "translator/bytecode/opcodes.inc"
#undef SOTD_NATIVE
  };
}();

constexpr Dialect kDialects[] = {
    {.minor = 10,
     .magic = 3439,
     .null_slot = NullSlot::kBelowCallable,
     .block_stack = true,
     .cells_apart = true,
     .line_pairs = true,
     .qualname_on_stack = true,
     .match_pushes_bool = true,
     .opcodes = kOpcodeColumn<0>},
    {.minor = 11,
     .magic = 3495,
     .null_slot = NullSlot::kBelowCallable,
     .opcodes = kOpcodeColumn<1>},
    {.minor = 12,
     .magic = 3531,
     .null_slot = NullSlot::kBelowCallable,
     .compare_shift = 4,
     .opcodes = kOpcodeColumn<2>},
    {.minor = 13,
     .magic = 3571,
     .null_slot = NullSlot::kAboveCallable,
     .end_for_then_pop = true,
     .unwinds_from_before = true,
     .compare_shift = 5,
     .opcodes = kOpcodeColumn<3>},
    {.minor = 14,
     .magic = 3627,
     .null_slot = NullSlot::kAboveCallable,
     .flags_docstring = true,
     .star_call_has_slot = true,
     .end_for_then_pop = true,
     .pop_takes_null = true,
     .unwinds_from_before = true,
     .compare_shift = 5,
     .opcodes = kOpcodeColumn<4>},
};

}  // namespace

bool Dialect::Has(Native opcode) const { return opcodes[static_cast<int>(opcode)].number >= 0; }

absl::StatusOr<const Dialect*> FindDialect(uint32_t magic) {
  std::string supported;
  for (const Dialect& dialect : kDialects) {
    if (dialect.magic == magic) return &dialect;
    absl::StrAppend(&supported, supported.empty() ? "3." : ", 3.", dialect.minor);
  }
  return absl::UnimplementedError(absl::StrCat("no support for the Python whose magic number is ",
                                               magic, "; supported are CPython ", supported));
}

std::span<const Dialect> AllDialects() { return kDialects; }

}  // namespace sotd::bytecode
