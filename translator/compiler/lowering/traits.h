#pragma once

// What the passes must know of an op beyond its formula.

#include "translator/compiler/ir/graph.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

inline bool IsRecurrentLayer(const sir::Op& op) { return op.form.name == "rnn"; }

// Whether the op needs a dropout mask of its first result's shape. A step before the region draws
// that.
bool NeedsDraw(const sir::Op& op);

// Whether the op's result may share the storage of its operand.
bool IsViewOp(const sir::Op& op);

inline bool SetsGradMode(const sir::Op& op) { return op.form.name == "set_grad_enabled"; }

inline bool MovesToNewStorage(const sir::Op& op) { return op.form.name == "contiguous"; }

// Paddle passes gradients through integers and bools, in their own dtype. Kernels do not.
inline bool IsTrackedDiscrete(const sir::TensorMeta& meta) {
  return !meta.stop_gradient && meta.dtype <= DType::kInt64;
}

// Whether the op does nothing but make new tensors, and perhaps draw or raise.
bool IsFunction(const sir::Op& op);

// Whether the op, in place, has the gradient of its plain form, and Paddle's backward accepts it.
bool ActsAsPlainForm(const sir::Op& op);

}  // namespace sotd::compiler
