// Ops that read or write at positions which a tensor gives, and raise if one is out of range.

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

absl::StatusOr<Tensor> IndicesOf(Context& call) {
  Tensor indices = call.tensor("indices");
  if ((Only(indices.dtype) & kIndices) == 0) return NotSupported("indices of this dtype");
  call.op().can_raise = true;
  return indices;
}

Outcome Embedding(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor weight = call.tensor("weight");
  const int64_t padding_index = call.integer("padding_index");
  if (weight.rank() != 2) return WouldRaise("the table is not a matrix");
  call.RunAs(weight.dtype);
  // A sparse gradient is not a dense tensor, so only Paddle's autograd can make it.
  if (!call.flag("sparse"))
    call.Describe({"indices", "weight"}, {{"padding_index", padding_index}});
  indices.shape.push_back(weight.shape[1]);
  return call.New(weight.dtype, std::move(indices.shape));
}

Outcome Gather(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  if (indices.rank() == 0 && call.rule().callee == "gather") {
    x.shape.erase(x.shape.begin() + axis);
  } else if (indices.rank() == 1 || (indices.rank() == 2 && call.Equal(indices.shape[1], 1))) {
    x.shape[axis] = indices.shape[0];
  } else {
    return NotSupported("indices of this shape");
  }
  const bool gradient_wraps = call.rule().callee == "gather";
  if (indices.rank() < 2) {
    call.Describe({"x", "indices"}, {{"axis", axis}, {"gradient_wraps", gradient_wraps}});
  }
  return call.New(x.dtype, std::move(x.shape));
}

// The indices have the rank of x, and may be shorter than it along the other axes.
absl::StatusOr<int64_t> AxisOfLookup(Context& call, const Tensor& x, const Tensor& indices) {
  if (x.rank() == 0 || x.rank() != indices.rank()) return NotSupported("indices of another rank");
  if (call.integer("axis") < 0) return NotSupported("a negative axis");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.has("axis") ? call.integer("axis") : 1, x.rank()));
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    const bool fits = call.has("axis") ? !call.Less(x.shape[other], indices.shape[other])
                                       : call.Equal(x.shape[other], indices.shape[other]);
    if (!fits) return NotSupported("indices of this shape");
  }
  return axis;
}

Outcome TakeAlongAxis(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor x = call.tensor("x");
  if (!call.has("axis") && x.rank() != 2) return NotSupported("samples that are no matrix");
  ASSIGN_OR_RETURN(const int64_t axis, AxisOfLookup(call, x, indices));
  call.Describe({"x", "indices"}, {{"axis", axis}, {"wraps", call.has("axis")}});
  return call.New(x.dtype, std::move(indices.shape));
}

// The last axis of the indices holds positions along the first axes of x.
absl::StatusOr<Shape> ShapeAtPositions(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor x = call.tensor("x");
  const int64_t taken = indices.rank() == 0 ? 0 : call.Fix(indices.shape.back());
  if (taken < 1 || taken > x.rank()) return NotSupported("indices of this shape");
  indices.shape.pop_back();
  indices.shape.insert(indices.shape.end(), x.shape.begin() + taken, x.shape.end());
  return indices.shape;
}

Outcome GatherPositions(Context& call) {
  ASSIGN_OR_RETURN(Shape shape, ShapeAtPositions(call));
  call.Describe({"x", "indices"});
  return call.New(call.tensor("x").dtype, std::move(shape));
}

// A copy of x, with values of this shape written or added to it.
Outcome Scattered(Context& call, const Shape& shape, Context::Attributes attributes) {
  Tensor x = call.tensor("x");
  const Tensor values = call.tensor("values");
  RETURN_IF_ERROR(SameDType(call, x, values));
  if (!call.Equal(values.shape, shape)) return NotSupported("values of another shape");
  call.Describe({"x", "indices", "values"}, std::move(attributes));
  return call.New(x.dtype, std::move(x.shape));
}

Outcome ScatterPositions(Context& call) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeAtPositions(call));
  return Scattered(call, shape, {});
}

Outcome ScatterSlices(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  Tensor x = call.tensor("x");
  if (indices.rank() != 1 || x.rank() == 0) return NotSupported("indices of this shape");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  x.shape[axis] = indices.shape[0];
  if (call.has("axis")) return Scattered(call, x.shape, {{"axis", axis}});
  return Scattered(call, x.shape, {{"overwrite", call.flag("overwrite")}});
}

Outcome PutAlongAxis(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  ASSIGN_OR_RETURN(const int64_t axis, AxisOfLookup(call, call.tensor("x"), indices));
  return Scattered(call, indices.shape,
                   {{"axis", axis},
                    {"reduce", std::string(call.text("reduce"))},
                    {"include_self", call.flag("include_self")}});
}

// Whether the values fit may depend on how many elements a mask selects.
Outcome PutAtIndices(Context& call) {
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(SameDType(call, x, call.tensor("values")));
  call.op().can_raise = true;
  return call.New(x.dtype, std::move(x.shape));
}

Outcome MaskOfLengths(Context& call) {
  Tensor lengths = call.tensor("lengths");
  if (!call.Less(0, call.size("width"))) return DependsOnData("the longest length");
  lengths.shape.push_back(call.size("width"));
  return call.New(call.dtype("dtype"), std::move(lengths.shape));
}

Outcome OneHot(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  call.Describe({"indices"});
  indices.shape.push_back(call.size("classes"));
  return call.New(DType::kFloat32, std::move(indices.shape));
}

}  // namespace

std::vector<Rule> LookupRules() {
  return {
      {"embedding", "Data indices, Tensor weight, int padding_index, bool sparse", Embedding,
       kFloats},
      {"gather", "Tensor x, Data indices, int axis", Gather, kPlain},
      {"index_select", "Tensor x, Data indices, int axis", Gather, kNumbers, 0, "gather"},
      {"take_along_axis", "Tensor x, Data indices, int axis", TakeAlongAxis, kNumbers},
      {"index_sample", "Tensor x, Data indices", TakeAlongAxis, kNumbers, 0, "take_along_axis"},
      {"gather_nd", "Tensor x, Data indices", GatherPositions, kPlain},
      {"scatter_nd_add", "Tensor x, Data indices, Tensor values", ScatterPositions, kNumbers},
      {"scatter", "Tensor x, Data indices, Tensor values, bool overwrite", ScatterSlices, kNumbers,
       kInPlaceToo},
      {"index_add", "Tensor x, Data indices, Tensor values, int axis", ScatterSlices, kNumbers,
       kInPlaceToo},
      {"put_along_axis",
       "Tensor x, Data indices, Tensor values, int axis, str reduce, bool include_self",
       PutAlongAxis, kNumbers, kInPlaceToo},
      {"index_put", "Tensor x, any indices, Tensor values|value, bool accumulate=False",
       PutAtIndices, kPlain, kInPlaceToo},
      {"sequence_mask", "Data lengths, size width, dtype dtype", MaskOfLengths, kNumbers},
      {"one_hot", "Data indices, size classes", OneHot, kIndices},
  };
}

}  // namespace sotd::sir
