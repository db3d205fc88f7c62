#pragma once

#include <optional>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// A cheaper way to compute `node`, if one is known. No rewrite cuts the path of a gradient, since
// an input that gets zeros differs from one that gets nothing.
std::optional<Term> Simplify(Builder& builder, const Node& node);

bool IsNumber(Term term, double value);

// For a slice that lies in one part of a concatenation, the slice of that part. Otherwise `x`.
// The builder does not do this by itself, since the other parts would lose their gradients of
// zeros.
Term PartOfConcat(Term x);

}  // namespace sotd::compiler
