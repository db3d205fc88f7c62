#include "translator/compiler/cpu/partial_sums.h"

#include <optional>

#include "translator/compiler/cpu/tuning.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

// Of a matrix with a row for each point. Nothing if no number of tiles suits it.
std::optional<int64_t> TileCountOf(Term x) {
  if (x.rank() != 2 || !x.shape()[0].is_constant()) return std::nullopt;
  const int64_t points = x.shape()[0].hint();
  for (int64_t rows = kPointsOfTile; rows <= kRowsOfTile && rows * kFewestTiles <= points; ++rows) {
    if (points % rows == 0) return points / rows;
  }
  return std::nullopt;
}

Term InTiles(Term x, int64_t count) {
  return Reshape(x, {count, x.shape()[0] / count, x.shape()[1]});
}

Term Total(Term parts) { return Reshape(Sum(parts, {0}), {parts.shape()[1], parts.shape()[2]}); }

std::optional<Term> PartsOf(Term total) {
  if (total.rank() != 2 || !total.Is(Primitive::kReshape)) return std::nullopt;
  const Term sum = total.operand(0);
  const bool is_total = sum.Is(Primitive::kSum) && sum.node().as<ReducedAxes>().axes == Dims{0} &&
                        sum.shape() == Shape{1, total.shape()[0], total.shape()[1]};
  return is_total ? std::optional(sum.operand(0)) : std::nullopt;
}

std::optional<Term> SplitSum(Builder& builder, const Node& node) {
  if (node.shape.size() != 2 || node.operands.empty() || !sir::IsFloat(node.dtype))
    return std::nullopt;
  const Term x = {&builder, node.operands.front()};
  const Term y = {&builder, node.operands.back()};
  if (node.primitive == Primitive::kAdd) {
    const std::optional<Term> left = PartsOf(x);
    const std::optional<Term> right = PartsOf(y);
    if (!left || !right || left->shape() != right->shape()) return std::nullopt;
    return Total(*left + *right);
  }
  const std::optional<int64_t> count = TileCountOf(y);
  if (!count || Typical(BytesOf(y.shape(), y.dtype())) < kLargePointsBytes) return std::nullopt;
  if (node.primitive == Primitive::kSum && node.as<ReducedAxes>().axes == Dims{0})
    return Total(Sum(InTiles(y, *count), {1}));
  // A part must take no more room than the tile that it is made of.
  if (node.primitive != Primitive::kMatMul || !x.Is(Primitive::kTranspose) ||
      Typical(x.shape()[0]) * *count > Typical(y.shape()[0])) {
    return std::nullopt;
  }
  return Total(MatMul(SwapLastAxes(InTiles(x.operand(0), *count)), InTiles(y, *count)));
}

}  // namespace

Graph WithPartialSums(const Graph& graph) {
  return Simplified(
      graph, [](Builder& builder, const Node& node, NodeId) { return SplitSum(builder, node); });
}

}  // namespace sotd::compiler
