// Ops that keep only some elements: those that a mask selects, or those that differ.

#include "translator/ops/indexing/masks.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace sotd::ops {
namespace {

// Whether each element of the operand is in the result equally often, and is zero there if it was.
bool SpreadsEvenly(const sir::Op& op) {
  constexpr Kind kKinds[] = {Kind::kIdentity,  Kind::kDetach, Kind::kCopy, Kind::kReshape,
                             Kind::kTranspose, Kind::kExpand, Kind::kTile, Kind::kRepeatEach};
  if (!Is(op, Kind::kCast)) return std::ranges::any_of(kKinds, [&](Kind k) { return Is(op, k); });
  return op.results[0].meta.dtype == DType::kBool ||
         op.form.operands[0].meta.value_or(TensorMeta{}).dtype == DType::kBool;
}

bool WritesTo(const sir::Builder& builder, const sir::Op& op, sir::ValueId tensor) {
  return std::ranges::any_of(op.writes, [&](sir::ValueId written) {
    return builder.aliases().ClassOf(written) == builder.aliases().ClassOf(tensor);
  });
}

// The first tensor in the chain that the mask was spread from, as far as none has been written.
sir::ValueId OriginOf(const sir::Builder& builder, sir::ValueId mask) {
  const auto is_written = [&](sir::ValueId tensor) {
    return std::ranges::any_of(builder.ops(),
                               [&](const sir::Op& op) { return WritesTo(builder, op, tensor); });
  };
  for (const sir::Op& op : builder.ops() | std::views::reverse) {
    if (op.results.empty() || op.results[0].value != mask || !op.results[0].is_new) continue;
    if (!SpreadsEvenly(op) || is_written(mask)) break;
    const sir::ValueId source = op.form.operands[0].id();
    // A later write to the source does not reach a copy.
    const auto later = std::ranges::subrange(&op, &builder.ops().back() + 1);
    if (std::ranges::any_of(later, [&](const sir::Op& x) { return WritesTo(builder, x, source); }))
      break;
    mask = source;
  }
  return mask;
}

absl::StatusOr<Size> CountOfOrigin(Context& call, sir::ValueId origin) {
  for (const sir::Op& op : call.builder().ops() | std::views::reverse) {
    if (WritesTo(call.builder(), op, origin)) break;
    if (!op.learned.empty() && op.learned[0].mask == origin)
      return Context::LearnedSymbol(op.learned[0].symbol);
  }
  return call.Learn(origin);
}

}  // namespace

absl::StatusOr<Size> CountNonzero(Context& call, const Tensor& mask, const Shape& shape) {
  if (call.IsEmpty(shape)) return DependsOnData("an empty mask");
  const Tensor origin = call.TensorOf(Argument::Value(OriginOf(call.builder(), mask.id)));
  // A stored graph has simplified sizes, and its rules must learn as many.
  const Size copies =
      call.builder().assumptions().Simplify(ElementCount(shape)) / ElementCount(origin.shape);
  if (!copies.is_constant()) return call.Learn();
  ASSIGN_OR_RETURN(const Size count, CountOfOrigin(call, origin.id));
  return count * copies;
}

Outcome NonzeroRule(Context& call) {
  const Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const Size count, CountNonzero(call, x, x.shape));
  call.Describe({"x"});
  return call.New(DType::kInt64, {count, x.rank()});
}

Lowered LowerNonzero(Site& site) {
  // The count ahead calls `Tensor.numpy`, which would give bare floats autograd state.
  if (IsFloat(site.op.form.operands[0].meta.value_or(TensorMeta{}).dtype))
    return Refuse("it searches floats");
  const Shape& shape = site[0].shape();
  Term rest = AlongAxis(NonzeroPositions(site[0], site.ResultShape()[0]), 2, 0);
  std::vector<Term> columns(shape.size());
  for (size_t axis = shape.size(); --axis > 0;) {
    const Term size = site.builder.Integer(shape[axis]);
    const Term line = FloorDivide(rest, size);
    columns[axis] = std::exchange(rest, line) - line * size;
  }
  columns[0] = rest;
  return Concat(columns, 1);
}

Outcome MaskedSelectRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor mask = call.tensor("mask");
  if (mask.dtype != DType::kBool) return WouldRaise("the mask is not of bools");
  ASSIGN_OR_RETURN(const Shape shape, CommonShape(call, x.shape, mask.shape));
  ASSIGN_OR_RETURN(const Size count, CountNonzero(call, mask, shape));
  call.Describe({"x", "mask"});
  return call.New(x.dtype, {count});
}

Lowered LowerMaskedSelect(Site& site) {
  const Shape shape = BroadcastShapes(site[0].shape(), site[1].shape());
  const Term positions = NonzeroPositions(Broadcast(site[1], shape), site.ResultShape()[0]);
  return Gather(Reshape(Broadcast(site[0], shape), {CountOf(shape)}), positions, 0);
}

// Returns the distinct elements or slices, and then what the flags ask for.
Outcome UniqueRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  const DType dtype = call.dtype("dtype");
  if (axes.size() > 1 || (Only(dtype) & kIndices) == 0 || call.IsEmpty(x.shape))
    return NotSupported("such a search for distinct elements");
  Shape shape = axes.empty() ? Shape{ElementCount(x.shape)} : x.shape;
  Size& size = shape[axes.empty() ? 0 : axes[0]];
  ASSIGN_OR_RETURN(const Size distinct, call.Learn());
  const Size all = std::exchange(size, distinct);
  call.Describe({"x"});
  Argument results = Argument::Tuple({call.New(x.dtype, shape)});
  for (const std::string_view name : {"first", "inverse", "counts"}) {
    if (!call.has(name)) continue;
    results.items.push_back(call.flag(name) ? call.New(dtype, {name == "inverse" ? all : distinct})
                                            : Workspace());
  }
  return results;
}

// The form only lets a backward through these ops stay in the graph.
Lowered LowerSelect(Site& /*site*/) { return Refuse("the size of its result depends on data"); }

}  // namespace sotd::ops
