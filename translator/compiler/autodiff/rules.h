#pragma once

// The gradient of each primitive. ir/primitives.h names its rule.

#include <cstddef>
#include <cstdint>
#include <variant>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// The gradient of the part of a tensor that starts at `start` on one axis. Pieces are laid side by
// side, so that no sum of mostly zeros is needed.
struct Piece {
  int64_t axis = 0;
  Size start;
  Term gradient;
};

using Contribution = std::variant<Term, Piece>;

// From the gradient of `y` to what it adds to that of its operand number `index`.
using PrimitiveRule = Contribution (*)(Term y, size_t index, Term dy);

// Null if it has none.
PrimitiveRule RuleOf(Primitive primitive);

// Whether a gradient passes from the node to its operand number `index`.
bool PassesGradient(Term y, size_t index);

// Of the shape of `like`, but for that size on the axis.
Term ZerosAlong(Term like, int64_t axis, const Size& size);

}  // namespace sotd::compiler
