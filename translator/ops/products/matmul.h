#pragma once

// What einsum shares with the matrix products.

#include "translator/ops/family.h"

namespace sotd::ops {

// Both have two axes or more, and their batch axes broadcast.
Term BatchedProduct(Term left, Term right);

}  // namespace sotd::ops
