// Matrix products.

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

absl::StatusOr<Shape> ProductShape(Context& call, const Tensor& x, const Tensor& y,
                                   bool transpose_x, bool transpose_y) {
  if (x.rank() == 0 || y.rank() == 0) return WouldRaise("an operand has no axes");
  RETURN_IF_ERROR(SameDType(x, y));
  Shape left = x.shape;
  Shape right = y.shape;
  if (transpose_x && x.rank() > 1) std::swap(left.end()[-1], left.end()[-2]);
  if (transpose_y && y.rank() > 1) std::swap(right.end()[-1], right.end()[-2]);
  if (x.rank() == 1) left.insert(left.begin(), 1);
  if (y.rank() == 1) right.emplace_back(1);
  if (!call.Equal(left.back(), right.end()[-2])) return WouldRaise("the inner sizes differ");
  ASSIGN_OR_RETURN(Shape shape, Broadcast(call, {left.begin(), left.end() - 2},
                                          {right.begin(), right.end() - 2}));
  if (x.rank() > 1) shape.push_back(left.end()[-2]);
  if (y.rank() > 1) shape.push_back(right.back());
  return shape;
}

Outcome Matmul(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  const bool transpose_x = call.flag("transpose_x") && x.rank() > 1;
  const bool transpose_y = call.flag("transpose_y") && y.rank() > 1;
  ASSIGN_OR_RETURN(Shape shape, ProductShape(call, x, y, transpose_x, transpose_y));
  call.Describe({"x", "y"}, {{"transpose_x", transpose_x}, {"transpose_y", transpose_y}});
  return call.New(x.dtype, std::move(shape));
}

Outcome BatchedMatmul(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  if (x.rank() != 3 || y.rank() != 3 || !call.Equal(x.shape[0], y.shape[0])) {
    return WouldRaise("not two equally long batches of matrices");
  }
  return Matmul(call);
}

Outcome Linear(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Shape shape, ProductShape(call, x, call.tensor("weight"), false, false));
  if (call.has("bias")) {
    const Tensor bias = call.tensor("bias");
    RETURN_IF_ERROR(SameDType(x, bias));
    ASSIGN_OR_RETURN(shape, Broadcast(call, shape, bias.shape));
  }
  call.Describe({"x", "weight", "bias"});
  return call.New(x.dtype, std::move(shape));
}

}  // namespace

std::vector<Rule> MatrixRules() {
  return {
      {"matmul", "Tensor x|input, Tensor y|other, bool transpose_x=False, bool transpose_y=False",
       Matmul, kNumbers},
      {"Tensor.__matmul__", "Tensor x, Tensor y", Matmul, kNumbers, 0, "matmul"},
      {"Tensor.__rmatmul__", "Tensor y, Tensor x", Matmul, kNumbers, 0, "matmul"},
      {"bmm", "Tensor x|input, Tensor y|mat2", BatchedMatmul, kFloats, 0, "matmul"},
      {"linear", "Tensor x, Tensor weight, Tensor? bias", Linear, kFloats},
  };
}

}  // namespace sotd::sir
