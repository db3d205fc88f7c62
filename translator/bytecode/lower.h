#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "translator/bytecode/function.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {

// The native form of an analyzed function, to which it adds the constants and names that this
// needs. It uses at most one stack item more than the function does.
absl::StatusOr<std::vector<NativeInstruction>> Lower(Function& function);

}  // namespace sotd::bytecode
