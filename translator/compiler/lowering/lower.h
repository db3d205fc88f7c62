#pragma once

#include <map>
#include <optional>
#include <vector>

#include "translator/compiler/primitives/builder.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// What each SIR value stands for.
using Bindings = std::map<sir::ValueId, Term>;

// Whether the op needs a random tensor: its own result on a tensor of ones. Paddle draws that in a
// step before the region.
bool NeedsDraw(const sir::Op& op);

// Whether the op's result may share the storage of its operand.
bool IsViewOp(const sir::Op& op);

inline bool SetsGradMode(const sir::Op& op) { return op.form.name == "set_grad_enabled"; }

inline bool MovesToNewStorage(const sir::Op& op) { return op.form.name == "contiguous"; }

inline Type TypeOf(sir::DType dtype) {
  return sir::IsInteger(dtype) ? Type::kInteger : Type::kFloat;
}

// Whether eager's backward reads the op's result.
bool SavesResult(const sir::Op& op);

// Binds the op's leading results, and binds anew the operands that it writes. Its tensor
// operands must be bound, but for empty ones. Returns false, with no binding changed, if only
// Paddle can run the op.
bool Lower(const sir::Graph& graph, const sir::Op& op, std::optional<Term> draw, Builder& builder,
           Bindings& bindings);

// What Lower would make of an op. Nothing if only Paddle can run it.
struct Trial {
  std::vector<sir::ValueId> bound;  // Its operands, and the results that it covers.
  bool has_convolution = false;
  int64_t product_count = 0;
};
std::optional<Trial> TryLowering(const sir::Graph& graph, const sir::Op& op);

}  // namespace sotd::compiler
