#include "translator/compiler/cpu/copied_operands.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

// Whether it is a pointwise function of its first operand alone, as a scaling is.
bool IsMapped(Term x) {
  const auto is_constant = [&](NodeId id) { return Term{x.builder, id}.Is(Primitive::kConstant); };
  const std::vector<NodeId>& operands = x.node().operands;
  return IsPointwise(x.node().primitive) &&
         std::all_of(operands.begin() + 1, operands.end(), is_constant);
}

// The same function of `x`.
Term MappedLike(Term mapped, Term x) {
  Node node = mapped.node();
  node.shape = x.shape();
  node.operands[0] = x.id;
  for (size_t i = 1; i < node.operands.size(); ++i) {
    const Term constant = mapped.operand(i);
    node.operands[i] =
        x.builder->Constant(constant.node().as<Scalar>(), constant.dtype(), x.shape()).id;
  }
  return x.builder->Add(std::move(node));
}

Size CountBefore(const Shape& shape, int64_t axis) {
  return CountOf(Shape(shape.begin(), shape.begin() + axis));
}

// Where a view has that axis of its operand, if it keeps it whole.
std::optional<int64_t> AxisInView(Term view, int64_t axis) {
  const Shape& source = view.operand(0).shape();
  if (view.Is(Primitive::kTranspose)) return Inverse(view.node().as<Permutation>().axes)[axis];
  if (view.Is(Primitive::kBroadcast)) return axis;
  for (int64_t own = 0; own < view.rank(); ++own) {
    if (view.shape()[own] == source[axis] &&
        CountBefore(view.shape(), own) == CountBefore(source, axis))
      return own;
  }
  return std::nullopt;
}

// The same view of another operand, which leaves `size` on the view's `axis`.
Term ViewedLike(Term view, Term x, int64_t axis, const Size& size) {
  if (view.Is(Primitive::kTranspose)) return Transpose(x, view.node().as<Permutation>().axes);
  Shape shape = view.shape();
  shape[axis] = size;
  return view.Is(Primitive::kBroadcast) ? Broadcast(x, shape) : Reshape(x, shape);
}

}  // namespace

std::optional<Joined> AsJoined(Term x) {
  if (x.Is(Primitive::kConcat)) {
    if (x.node().operands.size() != 2 || !x.operand(0).Is(Primitive::kInput)) return std::nullopt;
    return Joined{x.operand(0), x.operand(1), x.node().as<Axis>().axis};
  }
  if (!IsMapped(x) && !x.Is(Primitive::kTranspose) && !x.Is(Primitive::kBroadcast) &&
      !x.Is(Primitive::kReshape)) {
    return std::nullopt;
  }
  const std::optional<Joined> parts = AsJoined(x.operand(0));
  if (!parts) return std::nullopt;
  if (IsMapped(x))
    return Joined{MappedLike(x, parts->first), MappedLike(x, parts->second), parts->axis};
  const std::optional<int64_t> axis = AxisInView(x, parts->axis);
  if (!axis) return std::nullopt;
  const auto viewed = [&](Term part) {
    return ViewedLike(x, part, *axis, part.shape()[parts->axis]);
  };
  return Joined{viewed(parts->first), viewed(parts->second), *axis};
}

std::optional<Term> WithoutRepeats(Term x, int64_t axis) {
  if (IsMapped(x)) {
    const std::optional<Term> distinct = WithoutRepeats(x.operand(0), axis);
    return distinct ? std::optional(MappedLike(x, *distinct)) : std::nullopt;
  }
  if (x.Is(Primitive::kTranspose)) {
    const Dims& axes = x.node().as<Permutation>().axes;
    const std::optional<Term> distinct = WithoutRepeats(x.operand(0), axes[axis]);
    return distinct ? std::optional(Transpose(*distinct, axes)) : std::nullopt;
  }
  // The reshape must merge the axis with the next, which alone is broadcast.
  if (!x.Is(Primitive::kReshape) || !x.operand(0).Is(Primitive::kBroadcast)) return std::nullopt;
  const Term source = x.operand(0).operand(0);
  Shape shape = x.operand(0).shape();
  if (DifferingAxes(shape, source.shape()) != Dims{axis + 1}) return std::nullopt;
  shape[axis] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  if (shape != x.shape()) return std::nullopt;
  shape[axis] = source.shape()[axis];
  return Reshape(source, shape);
}

}  // namespace sotd::compiler
