#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/autodiff/split.h"
#include "translator/compiler/cpu/memory.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Optional;

int Count(const Graph& graph, Primitive primitive) {
  return static_cast<int>(std::ranges::count(graph.nodes, primitive, &Node::primitive));
}

class Passes : public ::testing::Test {
 protected:
  Term Input(const Shape& shape) {
    const auto index = static_cast<uint32_t>(inputs_.size());
    inputs_[index] = {.argument = index, .strides = DenseStrides(shape)};
    return builder_.Input(index, shape);
  }

  Graph GraphOf(Term result) const { return builder_.Finish({result.id}); }

  Layout LayoutOf(Term result) const {
    const Port port = {.argument = 99, .strides = DenseStrides(result.shape())};
    return ChooseLayout(GraphOf(result), inputs_, {port}, {.has_fast_products = true});
  }

  Term GradientOf(Term y, Term x) {
    return Differentiator(builder_, {x.id}, {}).GradientsOf({{y, Input(y.shape())}})->at(x.id);
  }

  SizeExpressions expressions_;

 private:
  Builder builder_;
  std::map<int64_t, Port> inputs_;
};

TEST(Strides, SurviveAReshapeWhereTheElementsAreEvenlySpaced) {
  EXPECT_THAT(ReshapedStrides({4, 6}, {12, 2}, {2, 1, 12}), Optional(ElementsAre(24, 0, 2)));
  EXPECT_THAT(ReshapedStrides({4, 6}, {1, 4}, {2, 2, 6}), Optional(ElementsAre(2, 1, 4)));
  EXPECT_THAT(ReshapedStrides({4, 6}, {0, 0}, {24}), Optional(ElementsAre(0)));
  EXPECT_EQ(ReshapedStrides({4, 6}, {1, 4}, {24}), std::nullopt);
  EXPECT_EQ(ReshapedStrides({4, 6}, {7, 1}, {6, 4}), std::nullopt);
}

TEST(Strides, SurviveAReshapeOnlyIfTheyDoForAllSizes) {
  const Size s = Size::Symbol(0, 4);
  EXPECT_THAT(ReshapedStrides({s, 6}, {12, 2}, {3 * s, 2}), Optional(ElementsAre(4, 2)));
  EXPECT_EQ(ReshapedStrides({3, s}, {4, 1}, {3 * s}), std::nullopt);
  EXPECT_THAT(ReshapedStrides({s}, {1}, {s / 2, 2}), Optional(ElementsAre(2, 1)));
}

TEST_F(Passes, CommonAndDeadCodeIsRemoved) {
  const Term x = Input({2, 3});
  Log(x);
  EXPECT_EQ(Dump(GraphOf(Exp(x) + Exp(SwapLastAxes(SwapLastAxes(x * 1.0))))),
            "%0 = input[2,3] 0\n%1 = exp[2,3] %0\n%2 = add[2,3] %1 %1\nreturn %2\n");
}

TEST_F(Passes, WorkIsDoneBeforeBroadcasting) {
  EXPECT_THAT(Dump(GraphOf(Exp(Broadcast(Input({1, 3}), {50, 3})))), HasSubstr("exp[1,3]"));
}

TEST_F(Passes, AStoppedInputGetsNoGradient) {
  const Term x = Input({3});
  const Term w = Input({3});
  const Term y = StopGradient(x) * w;
  const auto gradients =
      Differentiator(*x.builder, {x.id, w.id}, {}).GradientsOf({{y, Input({3})}}).value();
  EXPECT_FALSE(gradients.contains(x.id));
  EXPECT_TRUE(gradients.contains(w.id));
}

TEST_F(Passes, GradientsOfAdjacentSlicesAreJoinedAndNotAdded) {
  const Term x = Input({4, 6});
  const Graph graph = GraphOf(GradientOf(Slice(x, 1, 0, 3) * Slice(x, 1, 3, 3), x));
  EXPECT_EQ(Count(graph, Primitive::kConcat), 1);
  EXPECT_EQ(Count(graph, Primitive::kAdd), 0);
}

TEST_F(Passes, AWeightInALoopGetsOneProduct) {
  const Term w = Input({8, 8});
  const Term y = Exp(MatMul(Input({4, 8}), w)) * Exp(MatMul(Input({4, 8}), w));
  EXPECT_THAT(Dump(GraphOf(GradientOf(y, w)).nodes.back()), HasSubstr("matmul[8,8]"));
}

TEST_F(Passes, BackwardRecomputesCheapValuesOfOneSavedTensor) {
  const Term x = Input({8, 8});
  const Term w = Input({8, 8});
  const Term product = MatMul(x, w);
  const Term y = (product + 1.0) * (product - 2.0);
  const SplitGraph split =
      SplitAtBackward(x.builder->Finish({y.id, GradientOf(y, w).id}),
                      {.forward_outputs = 1, .gradient_counts = {1}, .first_result = 10});
  ASSERT_EQ(split.forward.outputs.size(), 2);
  EXPECT_EQ(split.forward[split.forward.outputs[1]].primitive, Primitive::kMatMul);
  EXPECT_EQ(Count(split.backwards[0], Primitive::kSubtract), 1);
}

TEST_F(Passes, ProductsWithoutReuseBecomeLoops) {
  const Term outer = MatMul(Input({5, 1}), Input({1, 7}));
  const Term dots = MatMul(Input({1, 7}), SwapLastAxes(outer));
  EXPECT_THAT(Dump(RewriteProducts(GraphOf(dots), {}, {})), Not(HasSubstr("matmul")));
}

TEST_F(Passes, AttentionHeadsAreSplitAndMergedWithoutACopy) {
  const Term values = Transpose(Reshape(Input({2, 20, 64}), {2, 20, 4, 16}), {0, 2, 1, 3});
  const Term mixed = MatMul(Input({2, 4, 20, 20}), values);
  const Layout layout = LayoutOf(Reshape(Transpose(mixed, {0, 2, 1, 3}), {2, 20, 64}));
  EXPECT_EQ(Count(layout.graph, Primitive::kCopy), 0);
}

TEST_F(Passes, TheSmallerSideOfAProductIsTransposedAsItIsPacked) {
  const Layout layout = LayoutOf(MatMul(Input({16, 200}), SwapLastAxes(Input({300, 200}))));
  EXPECT_THAT(Dump(layout), HasSubstr("matmul[16,300] %2 %1 at %3+0[1,16]"));
  EXPECT_THAT(Dump(layout), Not(HasSubstr("copy[16,200]")));
  EXPECT_THAT(Dump(layout), Not(HasSubstr("copy[200,300]")));
}

TEST_F(Passes, ASoftmaxOverRowsIsOneClusterThatKeepsOneRow) {
  const Term x = Input({100, 32});
  const Term powers = Exp(x - Max(x, {1}));
  Layout layout = LayoutOf(powers / Sum(powers, {1}));
  std::vector<Cluster> clusters = Fuse(layout);
  KeepCostlyValues(clusters[0], layout.graph);
  EXPECT_EQ(Dump(clusters), "[100,32] rows [1]: %1 %3 %4 %5 %7 stores %4 %7\n");
  EXPECT_EQ(clusters[0].kept, std::vector<NodeId>{4});
}

TEST_F(Passes, SumsOfColumnsShareOnePass) {
  const Term x = Input({100, 32});
  const Term squares = Sum(x * x, {0});
  Layout layout = LayoutOf(squares - Sum(x, {0}));
  EXPECT_EQ(Dump(Fuse(layout)),
            "[100,32] columns [0]: %1 %2 %3 stores %2 %3\n[1,32]: %4 stores %4\n");
}

TEST_F(Passes, AChainOfProductsAlternatesBetweenTwoBuffers) {
  Term x = Input({16, 16});
  const Term w = Input({16, 16});
  for (int i = 0; i < 10; ++i) x = MatMul(x, w);
  Layout layout = LayoutOf(x);
  EXPECT_EQ(PlanMemory(layout, Fuse(layout), {}, expressions_).scratch_bytes,
            2 * BufferBytes(256, DType::kFloat32).hint());
}

}  // namespace
}  // namespace sotd::compiler
