// Calls that change the gradients that tensors hold. tape.h has the terms.

#include <algorithm>
#include <utility>

#include "translator/ops/family.h"
#include "translator/ops/state/tape.h"

namespace sotd::ops {
namespace {

bool AreTheLeaves(const Argument& given, const Tape& tape) {
  std::vector<sir::ValueId> values;
  given.ForEachValue([&](sir::ValueId value) { values.push_back(value); });
  std::ranges::sort(values);
  return values == tape.leaves && std::ranges::all_of(given.items, &Argument::is_value);
}

bool IsShapedLike(Context& call, const Tensor& x, const Tensor& other) {
  return x.dtype == other.dtype && call.Equal(x.shape, other.shape);
}

// What the leaf holds after a backward.
Outcome GradientOfLeaf(Context& call, const Tape& tape, const Tensor& leaf, const Argument& total) {
  TensorMeta gradient = {leaf.dtype, leaf.shape, {}, /*stop_gradient=*/false, leaf.place};
  if (const auto rows = tape.sparse_leaves.find(leaf.id); rows != tape.sparse_leaves.end()) {
    gradient.height = call.Fix(std::exchange(gradient.shape[0], rows->second));
  }
  if (call.IsEmpty(gradient.shape)) return NotSupported("an empty gradient");
  gradient.strides = sir::ContiguousStrides(gradient.shape);
  if (total.is_none()) return call.Define(std::move(gradient), {});
  if (gradient.is_sparse() || !call.IsTensor(total) ||
      !IsShapedLike(call, call.TensorOf(total), leaf) || !call.IsContiguous(call.TensorOf(total))) {
    return NotSupported("a gradient with another layout than its leaf");
  }
  call.op().writes.push_back(total.value);
  return call.Same(call.TensorOf(total));
}

}  // namespace

// Gives the gradient of each leaf.
Outcome BackwardRule(Context& call) {
  const Tensor root = call.tensor("root");
  const Argument& leaves = call.argument("leaves");
  const Argument& totals = call.argument("totals");
  if (call.under_amp() || call.IsEmpty(root.shape))
    return NotSupported("mixed precision, or an empty root");
  if (call.has("seed") && !IsShapedLike(call, call.tensor("seed"), root))
    return NotSupported("a seed that is unlike its root");
  ASSIGN_OR_RETURN(Tape tape, TapeOf(call.builder(), root.id));
  if (tape.leaves.empty() || !AreTheLeaves(leaves, tape) ||
      totals.items.size() != leaves.items.size()) {
    return NotSupported("other leaves than its tape has");
  }
  call.Describe({"root", "seed", "leaves", "totals"},
                forms::Backward{.retains_graph = call.flag("retains_graph")});
  call.op().tape = tape.ops;
  call.op().differentiated.clear();
  // The engine checks versions, and the leaf checks what this rule foretells.
  call.op().can_raise = true;
  std::vector<Argument> gradients;
  for (size_t i = 0; i < leaves.items.size(); ++i) {
    ASSIGN_OR_RETURN(gradients.emplace_back(),
                     GradientOfLeaf(call, tape, call.TensorOf(leaves.items[i]), totals.items[i]));
  }
  return Argument::List(std::move(gradients));
}

Outcome ClearGradientRule(Context& call) {
  const Tensor gradient = call.tensor("gradient");
  if (call.IsEmpty(gradient.shape)) return NotSupported("an empty gradient");
  call.Describe({"x", "gradient"}, forms::ClearGradient{.sets_to_zero = call.flag("sets_to_zero")});
  call.op().writes = {gradient.id};
  call.Same(gradient);
  return Argument();
}

// It drops the rows, whatever `sets_to_zero` says.
Outcome ClearSparseGradientRule(Context& call) {
  call.op().writes = {call.tensor("gradient").id};
  call.op().is_irreversible = true;
  return Argument();
}

// These two reach beyond their operands, so a region sees to them itself.
Lowered LowerBackward(Site& /*site*/, const forms::Backward& /*form*/) { return Terms(); }
Lowered LowerClearGradient(Site& /*site*/, const forms::ClearGradient& /*form*/) { return Terms(); }

}  // namespace sotd::ops
