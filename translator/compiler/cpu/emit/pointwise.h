#pragma once

#include <string>
#include <vector>

#include "translator/compiler/ir/primitives.h"

namespace sotd::compiler {

// C++ for a pointwise primitive of vectors that have these names.
std::string ExpressionOf(Primitive primitive, std::vector<std::string> operands);

}  // namespace sotd::compiler
