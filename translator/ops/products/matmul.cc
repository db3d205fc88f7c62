// Matrix products.

#include "translator/ops/products/matmul.h"

namespace sotd::ops {
namespace {

absl::StatusOr<Shape> ProductShape(Context& call, const Tensor& x, const Tensor& y,
                                   bool transpose_x, bool transpose_y) {
  if (x.rank() == 0 || y.rank() == 0) return WouldRaise("an operand has no axes");
  RETURN_IF_ERROR(SameDType(call, x, y));
  Shape left = x.shape;
  Shape right = y.shape;
  if (transpose_x && x.rank() > 1) std::swap(left.end()[-1], left.end()[-2]);
  if (transpose_y && y.rank() > 1) std::swap(right.end()[-1], right.end()[-2]);
  if (x.rank() == 1) left.insert(left.begin(), 1);
  if (y.rank() == 1) right.emplace_back(1);
  if (!call.Equal(left.back(), right.end()[-2])) return WouldRaise("the inner sizes differ");
  ASSIGN_OR_RETURN(Shape shape, CommonShape(call, {left.begin(), left.end() - 2},
                                            {right.begin(), right.end() - 2}));
  if (x.rank() > 1) shape.push_back(left.end()[-2]);
  if (y.rank() > 1) shape.push_back(right.back());
  return shape;
}

// As rows, one for each index of the leading axes.
Term AsMatrix(Term x) {
  return Reshape(x, {CountOf(x.shape()) / x.shape().back(), x.shape().back()});
}

}  // namespace

Term BatchedProduct(Term left, Term right) {
  if (right.rank() == 2) return MatMul(AsMatrix(left), right);
  const Shape batch = BroadcastShapes({left.shape().begin(), left.shape().end() - 2},
                                      {right.shape().begin(), right.shape().end() - 2});
  const auto stretched = [&](Term x) {
    Shape shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return Broadcast(x, shape);
  };
  return MatMul(stretched(left), stretched(right));
}

Outcome MatmulRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  const bool transpose_x = call.flag("transpose_x") && x.rank() > 1;
  const bool transpose_y = call.flag("transpose_y") && y.rank() > 1;
  ASSIGN_OR_RETURN(Shape shape, ProductShape(call, x, y, transpose_x, transpose_y));
  call.Describe({"x", "y"}, forms::Matmul{.transpose_x = transpose_x, .transpose_y = transpose_y});
  Argument product = call.New(x.dtype, std::move(shape));
  // Forward ignores a request to transpose a vector, but backward may then raise.
  const bool ignores_a_flag =
      transpose_x != call.flag("transpose_x") || transpose_y != call.flag("transpose_y");
  if (ignores_a_flag && !call.op().results[0].meta.stop_gradient)
    call.LeaveToPaddle("it transposes a vector, and needs a gradient");
  return product;
}

Outcome BatchedMatmulRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  if (x.rank() != 3 || y.rank() != 3 || !call.Equal(x.shape[0], y.shape[0])) {
    return WouldRaise("not two equally long batches of matrices");
  }
  return MatmulRule(call);
}

Outcome MatrixVectorRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  RETURN_IF_ERROR(SameDType(call, x, y));
  if (x.rank() != 2 || !call.Equal(y.shape, {x.shape[1]}))
    return WouldRaise("not a matrix and a vector as long as its rows");
  call.Describe({"x", "y"}, forms::Matmul{});
  return call.New(x.dtype, {x.shape[0]});
}

Lowered LowerMatmul(Site& site, const forms::Matmul& form) {
  Term left = site[0];
  Term right = site[1];
  if (left.rank() == 1) {
    left = AsMatrix(left);
  } else if (form.transpose_x) {
    left = SwapLastAxes(left);
  }
  if (right.rank() == 1 || form.transpose_y) {
    right = SwapLastAxes(right.rank() == 1 ? AsMatrix(right) : right);
  }
  return Reshape(BatchedProduct(left, right), site.ResultShape());
}

Outcome LinearRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Shape shape, ProductShape(call, x, call.tensor("weight"), false, false));
  if (call.has("bias")) {
    const Tensor bias = call.tensor("bias");
    RETURN_IF_ERROR(SameDType(call, x, bias));
    ASSIGN_OR_RETURN(shape, CommonShape(call, shape, bias.shape));
  }
  call.Describe({"x", "weight", "bias"});
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerLinear(Site& site) {
  if (site[1].rank() != 2) return Refuse("its weight is no matrix");
  Shape shape = site[0].shape();  // The bias may broadcast the result to a larger one.
  shape.back() = site[1].shape().back();
  const Term y = Reshape(BatchedProduct(site[0], site[1]), shape);
  return site.operands.size() > 2 && site.operands[2] ? y + site[2] : y;
}

Outcome AddProductRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  const Tensor base = call.tensor("base");
  const int rank = call.rule().callee == "addmm" ? 2 : 3;
  if (x.rank() != rank || y.rank() != rank || base.rank() != rank ||
      (rank == 3 && !call.Equal(x.shape[0], y.shape[0]))) {
    return NotSupported("tensors of these shapes");
  }
  RETURN_IF_ERROR(SameDType(call, x, base));
  ASSIGN_OR_RETURN(Shape shape, ProductShape(call, x, y, false, false));
  ASSIGN_OR_RETURN(const Shape common, CommonShape(call, shape, base.shape));
  if (!call.Equal(common, shape)) return NotSupported("a base that is larger than the product");
  call.Describe({"base", "x", "y"},
                forms::AddProduct{.beta = call.single("beta"), .alpha = call.single("alpha")});
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerAddProduct(Site& site, const forms::AddProduct& form) {
  // BLAS then ignores even NaN.
  if (form.alpha == 0 || form.beta == 0) return Refuse("its alpha or beta is zero");
  const Term product = Reshape(BatchedProduct(site[1], site[2]), site.ResultShape());
  return product * form.alpha + site[0] * form.beta;
}

Saves SavesOfAddProduct(const sir::Op& op) { return KeepsFactorsAt(op, 1); }

}  // namespace sotd::ops
