#pragma once

#include <optional>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// A cheaper way to compute `node`, if one is known. No rewrite cuts the path of a gradient, since
// an input that gets zeros differs from one that gets nothing.
std::optional<Term> Simplify(Builder& builder, const Node& node);

}  // namespace sotd::compiler
