#pragma once

#include <vector>

#include "absl/status/status.h"
#include "translator/bytecode/function.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {

// Gives `function`, which has all else, the version-free form of `natives`, and the constants and
// names that they imply. Operands are not checked yet.
//
// `cell_slots` has the slot of each of the code's cell names, then of each of its free names.
absl::Status Lift(const std::vector<NativeInstruction>& natives, const std::vector<int>& cell_slots,
                  Function& function);

}  // namespace sotd::bytecode
