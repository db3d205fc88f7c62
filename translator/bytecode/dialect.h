// What differs between Python versions, as data.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"

namespace sotd::bytecode {

enum class Native : uint8_t;  // An opcode of some real interpreter; see native.h.
struct NativeOpcode;

// Where a call that has no `self` keeps its NULL.
enum class NullSlot : uint8_t { kBelowCallable, kAboveCallable };

struct Dialect {
  int minor;
  uint32_t magic;  // The first two bytes of importlib.util.MAGIC_NUMBER, little-endian.
  NullSlot null_slot;
  bool flags_docstring;  // A flag tells whether code has one. Otherwise, any first string is one.
  // The rest concerns only this folder.
  bool block_stack;          // Handlers are pushed at run time, not listed in a table.
  bool cells_apart;          // Cells are numbered apart from locals, and made before the code runs.
  bool line_pairs;           // The line table holds byte pairs, and no columns.
  bool qualname_on_stack;    // MAKE_FUNCTION pops the qualified name.
  bool match_pushes_bool;    // MATCH_KEYS and MATCH_CLASS tell their success apart.
  bool star_call_has_slot;   // CALL_FUNCTION_EX always takes keywords, which may be NULL.
  bool end_for_then_pop;     // END_FOR leaves the iterator to the next instruction.
  bool pop_takes_null;       // POP_TOP can drop a NULL.
  bool unwinds_from_before;  // A callee's exception goes to the handler of the preceding unit.
  int compare_shift;         // Flag bits below the operator in COMPARE_OP's argument.
  std::span<const NativeOpcode> opcodes;  // Indexed by Native.

  bool Has(Native opcode) const;
};

// Fails with kUnimplemented, naming the versions that are supported. The result lives forever.
absl::StatusOr<const Dialect*> FindDialect(uint32_t magic);

// Oldest first.
std::span<const Dialect> AllDialects();

}  // namespace sotd::bytecode
