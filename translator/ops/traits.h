#pragma once

// What passes ask of an op that depends on the call, and so is no column of the table.

#include <optional>

#include "translator/ops/table.h"

namespace sotd::ops {

// The probability of the dropout mask that the op needs, if any. It has the shape of the first
// result, and a step before the region draws it.
std::optional<double> DrawOf(const sir::Op& op);
// Such a mask, or the random floats that are its result.
bool NeedsDraw(const sir::Op& op);

// What a compiled op that learns a size counts: the elements of a mask, which is its last operand,
// and how often broadcasting repeats each. A step before the region does that.
struct Counted {
  sir::ValueId mask;
  sir::Size repeats;
};
Counted CountedBy(const sir::Op& op);

// Null if it has none. No op that is compiled has two.
const sir::Operand* SparseOperandOf(const sir::Op& op);

// Whether the op's result may share the storage of its operand.
bool IsViewOp(const sir::Op& op);

// Whether the op does nothing but make new tensors, and perhaps draw or raise.
bool IsFunction(const sir::Op& op);

// Whether autograd gives the op's first result a history.
bool IsRecorded(const sir::Op& op);

// Whether the op sets `stop_gradient` to what it was not.
bool ChangesStopGradient(const sir::Op& op);

sir::AutogradStates AutogradStatesAfter(const sir::Op& op);  // See Op::autograd_states.

// Whether the op is a backward or a `grad`.
inline bool RunsTape(const sir::Op& op) { return Is(op, Kind::kBackward) || Is(op, Kind::kGrad); }

// The values that a result of the op hands gradients to.
inline const std::vector<sir::ValueId>& SourcesOf(const sir::Op& op, const sir::Result& result) {
  return Is(op, Kind::kGrad) ? result.reaches : op.differentiated;
}

// Whether the op is a backward after which the nodes of its tape cannot run again.
bool FreesTape(const sir::Op& op);

// Whether the op, in place, has the gradient of its plain form, and Paddle's backward accepts it.
bool ActsAsPlainForm(const sir::Op& op);

// Whether the op has kDiscontinuous, is a cast to integers or bools, or may be such an op for all
// that is known of it.
bool IsDiscontinuous(const sir::Op& op);
// Whether it has kHasWeights, or is a product by a single matrix.
bool HasWeights(const sir::Op& op);

// Paddle passes gradients through integers and bools, in their own dtype. Kernels do not.
inline bool IsTrackedDiscrete(const sir::TensorMeta& meta) {
  return !meta.stop_gradient && sir::IsDiscrete(meta.dtype);
}

}  // namespace sotd::ops
