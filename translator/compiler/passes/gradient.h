#pragma once

#include <optional>
#include <vector>

#include "translator/compiler/primitives/builder.h"

namespace sotd::compiler {

// Adds the backward graph of `output` to its builder, and returns the gradient of each of
// `inputs`: nothing for one that no gradient reaches.
std::vector<std::optional<Term>> Differentiate(Term output, Term output_gradient,
                                               const std::vector<Term>& inputs);

}  // namespace sotd::compiler
