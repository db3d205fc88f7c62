#pragma once

// A product with few rows reads its right operand once. So to store that operand first would cost
// more than the product does. These find what it would be copied from, behind views and scaling:
//
//   matmul %q, (concat %past, %new)       reads %past and %new
//   matmul %q, (each head of %k twice)    reads %k

#include <cstdint>
#include <optional>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// Two terms that make up another along `axis`.
struct Joined {
  Term first;
  Term second;
  int64_t axis;
};

// Only if the first part is an input, since a computed one can be stored in its place for nothing.
std::optional<Joined> AsJoined(Term x);

// If each slice of `x` along the axis comes several times in a row, `x` with each only once.
std::optional<Term> WithoutRepeats(Term x, int64_t axis);

}  // namespace sotd::compiler
