// Ops that show the same elements in another shape, without a copy where strides allow.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Whether the elements surely cannot keep their addresses in the new shape. They can if each run of
// axes that is merged or split is contiguous in itself.
bool NeedsCopy(const Context& call, const Shape& from, const Shape& strides, const Shape& to) {
  Size kept = 1;  // The elements under the old axes seen so far, from the last.
  std::optional<Size> next_stride;
  for (size_t axis = from.size(); axis-- > 0;) {
    if (from[axis] == 1) continue;
    const bool has_gap = next_stride && (call.SurelyLess(strides[axis], *next_stride) ||
                                         call.SurelyLess(*next_stride, strides[axis]));
    if (has_gap && call.SurelyLess(1, from[axis])) {
      // A new axis has to end here.
      Size covered = 1;
      for (auto size = to.rbegin(); size != to.rend() && call.SurelyLess(covered, kept); ++size) {
        covered = covered * *size;
      }
      if (call.SurelyLess(kept, covered)) return true;
    }
    kept = kept * from[axis];
    // An axis that may have size 1 says nothing of the next one's stride.
    next_stride.reset();
    if (call.SurelyLess(1, from[axis])) next_stride = strides[axis] * from[axis];
  }
  return false;
}

Outcome Reshaped(Context& call, const Tensor& x, Shape shape) {
  if (!IsPossible(shape) || !CanBeEqual(call, {ElementCount(shape)}, {ElementCount(x.shape)})) {
    return WouldRaise("the shape holds another number of elements");
  }
  call.Describe({"x"});
  if (!x.strides || x.rank() == 0 || shape.empty()) return call.MayView(x, std::move(shape));
  if (x.IsSurelyContiguous()) return call.View(x, shape, ContiguousStrides(shape));
  if (!NeedsCopy(call, x.shape, *x.strides, shape)) return call.MayView(x, std::move(shape));
  return call.New(x.dtype, std::move(shape));
}

}  // namespace

Outcome TwinRule(Context& call) { return Twin(call); }

Outcome DetachRule(Context& call) {
  const Tensor x = call.tensor("x");
  call.Describe({"x"});
  return call.Detached(x);
}

// Paddle moves the very tensor to new storage, where other frameworks return a copy.
Outcome ContiguousRule(Context& call) {
  Tensor x = call.tensor("x");
  if (call.IsContiguous(x)) {
    call.DescribeAs(DefinitionOf(Kind::kIdentity), {"x"});
  } else {
    call.Describe({"x"});
    call.op().form.in_place = true;
    call.op().writes = {x.id};
    x.strides = ContiguousStrides(x.shape);
    if (call.IsEmpty(x.shape)) x.strides.reset();
  }
  return call.Same(std::move(x));
}

Lowered LowerSame(Site& site) { return site[0]; }

// A size of 0 repeats the old one, and one of -1 takes what is left.
Outcome ReshapeRule(Context& call) {
  const Tensor x = call.tensor("x");
  Shape shape = call.sizes("shape");
  Size* open = nullptr;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (call.Less(0, shape[axis])) continue;
    if (call.Equal(shape[axis], 0)) {
      if (axis >= x.rank()) return WouldRaise("a size of 0 has no axis to repeat");
      shape[axis] = x.shape[axis];
    } else if (open == nullptr && call.Equal(shape[axis], -1)) {
      open = &shape[axis];
    }
  }
  if (open != nullptr) {
    *open = 1;
    *open = ElementCount(x.shape) / ElementCount(shape);
  }
  return Reshaped(call, x, std::move(shape));
}

Outcome ViewShapeRule(Context& call) {
  if (std::ranges::any_of(call.sizes("shape"),
                          [&](const Size& size) { return call.Equal(size, 0); }) ||
      call.tensor("x").rank() == 0) {
    return NotSupported("such a view");
  }
  call.op().can_raise = !call.tensor("x").IsSurelyContiguous();
  ASSIGN_OR_RETURN(Argument result, ReshapeRule(call));
  if (call.op().results[0].aliases.empty()) return WouldRaise("a view that needs a copy");
  return result;
}

Outcome FlattenRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t first, Axis(call.integer("first"), std::max(x.rank(), 1)));
  ASSIGN_OR_RETURN(const int64_t last, Axis(call.integer("last"), std::max(x.rank(), 1)));
  if (first > last) return WouldRaise("the axes are in the wrong order");
  if (x.rank() == 0) return Reshaped(call, x, {1});
  Shape shape = x.shape;
  shape[first] = ElementCount({x.shape.begin() + first, x.shape.begin() + last + 1});
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return Reshaped(call, x, std::move(shape));
}

// Axes of another size than 1 stay.
Outcome SqueezeRule(Context& call) {
  Tensor x = call.tensor("x");
  Ints axes = call.integers("axes");
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, Axis(axis, std::max(x.rank(), 1)));
  }
  for (int axis = x.rank(); axis-- > 0;) {
    const bool is_named = axes.empty() || std::ranges::count(axes, axis) > 0;
    if (!is_named || !call.Equal(x.shape[axis], 1)) continue;
    x.shape.erase(x.shape.begin() + axis);
    if (x.strides) x.strides->erase(x.strides->begin() + axis);
  }
  call.Describe({"x"});
  return call.View(x, x.shape, x.strides);
}

// Each axis counts in the shape that the ones before it left.
Outcome UnsqueezeRule(Context& call) {
  Tensor x = call.tensor("x");
  for (const int64_t given : call.integers("axes")) {
    ASSIGN_OR_RETURN(const int64_t axis, Axis(given, x.rank() + 1));
    if (x.strides) {
      const Size stride = axis == x.rank() ? 1 : (*x.strides)[axis] * x.shape[axis];
      x.strides->insert(x.strides->begin() + axis, stride);
    }
    x.shape.insert(x.shape.begin() + axis, 1);
    if (!IsPossible(x.shape)) return WouldRaise("too many axes");
  }
  call.Describe({"x"});
  return call.View(x, x.shape, x.strides);
}

Lowered LowerReshape(Site& site) { return Reshape(site[0], site.ResultShape()); }

Outcome TransposeRule(Context& call) {
  const Tensor x = call.tensor("x");
  Ints perm = call.integers("perm");
  if (std::ssize(perm) != x.rank()) return NotSupported("not a permutation of the axes");
  Shape shape;
  std::optional<Shape> strides;
  if (x.strides) strides.emplace();
  for (int64_t& axis : perm) {
    ASSIGN_OR_RETURN(axis, Axis(axis, x.rank()));
    if (std::count(perm.data(), &axis, axis) > 0) return WouldRaise("an axis is repeated");
    shape.push_back(x.shape[axis]);
    if (strides) strides->push_back((*x.strides)[axis]);
  }
  call.Describe({"x"}, forms::Transpose{.perm = std::move(perm)});
  return call.View(x, std::move(shape), std::move(strides));
}

Lowered LowerTranspose(Site& site, const forms::Transpose& form) {
  return Transpose(site[0], form.perm);
}

// Windows along an axis, as a new last axis.
Outcome SlideWindowRule(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), std::max(x.rank(), 1)));
  const Size size = call.size("size");
  if (x.rank() == 0 || call.integer("step") < 1 || !call.Less(0, size) ||
      call.Less(x.shape[axis], size)) {
    return NotSupported("such a window");
  }
  x.shape[axis] = (x.shape[axis] - size) / call.integer("step") + 1;
  x.shape.push_back(size);
  return call.View(x, x.shape, std::nullopt);
}

Outcome RestrideRule(Context& call) {
  Shape shape = call.sizes("shape");
  Shape strides = call.sizes("strides");
  if (strides.size() != shape.size() || shape.empty()) return NotSupported("such strides");
  call.op().can_raise = true;  // If the storage is too short.
  return call.View(call.tensor("x"), std::move(shape), std::move(strides));
}

}  // namespace sotd::ops
