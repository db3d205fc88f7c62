#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "translator/bytecode/function.h"

namespace sotd::bytecode {

// A digest, in hexadecimal, of what a function does: its name, parameters and instructions, and
// those of the code nested in it. Unlike the digest of its code object, it leaves out positions and
// docstrings, which differ between releases of one Python and under `-OO`.
absl::StatusOr<std::string> FingerprintOf(const Function& function);

}  // namespace sotd::bytecode
