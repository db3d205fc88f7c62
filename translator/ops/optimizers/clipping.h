#pragma once

#include "translator/ops/site.h"

namespace sotd::ops {

// The sum of the squares of all elements, at rank 0.
Term SquaredNorm(Term x);

}  // namespace sotd::ops
