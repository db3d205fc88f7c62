#pragma once

#include <map>
#include <optional>
#include <vector>

#include "translator/compiler/ir/builder.h"
#include "translator/compiler/lowering/traits.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// What each SIR value stands for.
using Bindings = std::map<sir::ValueId, Term>;

// Binds the op's leading results, and binds anew the operands that it writes. Its tensor
// operands must be bound, but for empty ones. Returns false, with no binding changed, if only
// Paddle can run the op.
bool Lower(const sir::Graph& graph, const sir::Op& op, std::optional<Term> draw, Builder& builder,
           Bindings& bindings);

// What Lower would make of an op. Nothing if only Paddle can run it.
struct Trial {
  std::vector<sir::ValueId> bound;  // Its operands, and the results that it covers.
  bool has_convolution = false;
};
std::optional<Trial> TryLowering(const sir::Graph& graph, const sir::Op& op);

}  // namespace sotd::compiler
