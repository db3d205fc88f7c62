#pragma once

// Turns one op of SIR into primitives. It makes the checks that all ops share, and calls the
// lowering that the op's row names (translator/ops/table.inc):
//
//   %1 = relu %0    becomes    if_less(0, x, x, 0), with a gradient that reads the result
//
// Partitioning calls it in a dry run for each op, and each region then calls it in earnest.

#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/compiler/ir/builder.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// What each SIR value stands for.
using Bindings = std::map<sir::ValueId, Term>;

// What an op reads besides its operands. Each is an input of its region.
struct Extras {
  std::optional<Term> draw;  // See ops::NeedsDraw.
  std::optional<Term> rows;  // Of its sparse operand.
};

// The meta that the row numbers of a sparse operand would have as a tensor.
sir::TensorMeta MetaOfRows(const sir::Operand& sparse);

// Binds the op's leading results, and binds anew the operands that it writes. Its tensor
// operands must be bound, but for empty ones. If only Paddle can run the op, no binding changes
// and the status says why.
absl::Status Lower(const sir::Graph& graph, const sir::Op& op, const Extras& extras,
                   Builder& builder, Bindings& bindings);

// The term, under the expressions that the shape has for its sizes.
Term Conformed(Term term, const Shape& shape);

// What Lower would make of an op.
struct DryRun {
  std::vector<sir::ValueId> bound;  // Its operands, and the results that it covers.
  bool has_convolution = false;
  bool places_rows = false;
  bool is_all_loops = true;  // It needs no primitive but views, pointwise ones and reductions.
};
absl::StatusOr<DryRun> TryLowering(const sir::Graph& graph, const sir::Op& op);

}  // namespace sotd::compiler
