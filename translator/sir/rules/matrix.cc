// Matrix products.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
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
  Argument product = call.New(x.dtype, std::move(shape));
  // Forward ignores a request to transpose a vector, but backward may then raise.
  const bool ignores_a_flag =
      transpose_x != call.flag("transpose_x") || transpose_y != call.flag("transpose_y");
  if (ignores_a_flag && !call.op().results[0].meta.stop_gradient) call.op().form = {};
  return product;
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
    RETURN_IF_ERROR(SameDType(call, x, bias));
    ASSIGN_OR_RETURN(shape, Broadcast(call, shape, bias.shape));
  }
  call.Describe({"x", "weight", "bias"});
  return call.New(x.dtype, std::move(shape));
}

// beta * base + alpha * x @ y
Outcome AddProduct(Context& call) {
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
  ASSIGN_OR_RETURN(const Shape common, Broadcast(call, shape, base.shape));
  if (!call.Equal(common, shape)) return NotSupported("a base that is larger than the product");
  call.Describe({"base", "x", "y"}, {{"beta", call.real("beta")}, {"alpha", call.real("alpha")}});
  return call.New(x.dtype, std::move(shape));
}

// Paddle's Python has spelled out any ellipsis, and the result's letters.
Outcome Einsum(Context& call) {
  const std::string equation(call.text("equation"));
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> words = absl::StrSplit(sides[0], ',');
  const std::vector<Tensor> operands = call.tensors("x");
  if (sides.size() != 2 || words.size() != operands.size() || words.size() > 2) {
    return NotSupported("such an equation");
  }
  if (sides[0] == sides[1]) return NotSupported("an equation that gives a view");
  std::map<char, Shape> sizes;
  for (size_t i = 0; i < words.size(); ++i) {
    RETURN_IF_ERROR(SameDType(call, operands[i], operands[0]));
    if (std::ssize(words[i]) != operands[i].rank()) return NotSupported("such an equation");
    for (int axis = 0; axis < operands[i].rank(); ++axis) {
      const char letter = words[i][axis];
      if (!absl::ascii_isalpha(letter) || std::ranges::count(words[i], letter) > 1) {
        return NotSupported("such an equation");
      }
      ASSIGN_OR_RETURN(sizes[letter], Broadcast(call, sizes[letter], {operands[i].shape[axis]}));
    }
  }
  Shape shape;
  for (const char letter : sides[1]) {
    const auto size = sizes.extract(letter);
    if (size.empty()) return NotSupported("such an equation");
    shape.push_back(size.mapped()[0]);
  }
  call.Describe({"x"}, {{"equation", equation}});
  const Argument caches = Argument::List(std::vector(operands.size(), Workspace()));
  return Argument::Tuple({call.New(operands[0].dtype, std::move(shape)), caches, caches});
}

}  // namespace

std::vector<Rule> MatrixRules() {
  constexpr std::string_view kAddProduct =
      "Tensor base|input, Tensor x, Tensor y, float beta=1, float alpha=1";
  return {
      {"matmul", "Tensor x|input, Tensor y|other, bool transpose_x=False, bool transpose_y=False",
       Matmul, kNumbers},
      {"Tensor.__matmul__", "Tensor x, Tensor y", Matmul, kNumbers, 0, "matmul"},
      {"Tensor.__rmatmul__", "Tensor y, Tensor x", Matmul, kNumbers, 0, "matmul"},
      {"bmm", "Tensor x|input, Tensor y|mat2", BatchedMatmul, kFloats, 0, "matmul"},
      {"addmm", kAddProduct, AddProduct, kFloats},
      {"baddbmm", kAddProduct, AddProduct, kFloats, 0, "addmm"},
      {"einsum", "Tensors x, str equation", Einsum, kFloats},
      {"linear", "Tensor x, Tensor weight, Tensor? bias", Linear, kFloats},
  };
}

}  // namespace sotd::sir
