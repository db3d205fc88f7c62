#pragma once

// Which tensors and numbers kernels can take and make. Each status says why not.

#include "absl/status/status.h"
#include "translator/compiler/ir/builder.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// Whether the op is worth offering to its lowering.
absl::Status CheckEligible(const sir::Graph& graph, const sir::Op& op);
// Whether a region can make result number `index`, with the storage that eager gives it.
absl::Status CheckResult(const sir::Op& op, size_t index);

// An operand that a lowering never sees, such as the cache that decoding starts with.
bool IsEmptyPart(const sir::Op& op, const sir::TensorMeta& meta);

// Paddle wraps or refuses a number that meets int32 and does not fit it, each op in its own way.
// Some ops take a number that meets int64 through a double.
absl::Status RequireNumbersToFit(const sir::Graph& graph, const sir::Op& op, Builder& builder);

}  // namespace sotd::compiler
