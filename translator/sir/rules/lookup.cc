// Ops that read at positions which a tensor gives, and raise if one is out of range.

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
  return call.New(x.dtype, std::move(x.shape));
}

Outcome OneHot(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  indices.shape.push_back(call.size("classes"));
  return call.New(DType::kFloat32, std::move(indices.shape));
}

}  // namespace

std::vector<Rule> LookupRules() {
  return {
      {"embedding", "Data indices, Tensor weight, int padding_index, bool sparse", Embedding,
       kFloats},
      {"gather", "Tensor x, Data indices, int axis", Gather, kPlain},
      {"index_select", "Tensor x, Data indices, int axis", Gather, kNumbers},
      {"one_hot", "Data indices, size classes", OneHot, kIndices},
  };
}

}  // namespace sotd::sir
