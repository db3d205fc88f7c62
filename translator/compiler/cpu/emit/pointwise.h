#pragma once

#include <string>
#include <vector>

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

// C++ for a pointwise primitive of vectors that have these names.
std::string ExpressionOf(const Node& node, std::vector<std::string> operands);

}  // namespace sotd::compiler
