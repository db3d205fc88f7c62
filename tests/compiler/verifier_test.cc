#include "translator/compiler/cpu/verifier.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/ir/terms.h"
#include "translator/compiler/ir/verifier.h"

namespace sotd::compiler {
namespace {

testing::Matcher<absl::Status> Says(const std::string& text) {
  return testing::ResultOf([](const absl::Status& status) { return status.ToString(); },
                           testing::HasSubstr(text));
}

// Each test damages a sound program: three products in a row, and a sum.
class Verifier : public ::testing::Test {
 protected:
  static constexpr NodeId kFirstProduct = 1;
  static constexpr NodeId kSum = 4;

  void SetUp() override {
    Builder builder;
    const Term x = builder.Input(0, {16, 16});
    const Graph graph = builder.Finish({Sum(MatMul(MatMul(MatMul(x, x), x), x), {1}).id});
    layout_ =
        ChooseLayout(graph, {{0, {.strides = DenseStrides({16, 16})}}}, {{.argument = 1}}, {});
    clusters_ = Fuse(layout_);
    SizeExpressions expressions;
    memory_ = PlanMemory(layout_, clusters_, {}, expressions);
    ASSERT_TRUE(Verdict().ok()) << Verdict();
  }

  Node& node(NodeId id) { return layout_.graph.nodes[id]; }
  absl::Status Verdict() const { return Verify(layout_, clusters_, memory_); }

  Layout layout_;
  std::vector<Cluster> clusters_;
  MemoryPlan memory_;
};

TEST_F(Verifier, CountsOperands) {
  node(kFirstProduct).operands.pop_back();
  EXPECT_THAT(Verdict(), Says("%1 = matmul[16,16] %0 has the wrong number of operands"));
}

TEST_F(Verifier, FindsACycle) {
  node(kFirstProduct).operands[0] = kFirstProduct;
  EXPECT_THAT(Verdict(), Says("comes before an operand"));
}

TEST_F(Verifier, ChecksAttributes) {
  node(kSum).attribute = Axis{1};
  EXPECT_THAT(Verdict(), Says("wrong kind of attribute"));
}

TEST_F(Verifier, ChecksDTypes) {
  node(kSum).dtype = DType::kInt64;
  EXPECT_THAT(Verdict(), Says("wrong dtypes"));
}

TEST_F(Verifier, ChecksShapes) {
  node(kSum).attribute = ReducedAxes{{0}};
  EXPECT_THAT(Verdict(), Says("wrong shapes"));
}

TEST_F(Verifier, FindsAValueTooLargeForItsBuffer) {
  layout_.placements[kFirstProduct].owner = kSum;
  EXPECT_THAT(Verdict(), Says("leaves its buffer"));
}

TEST_F(Verifier, ChecksTheOrderOfClusters) {
  std::swap(clusters_[0], clusters_[1]);
  EXPECT_THAT(Verdict(), Says("runs before an operand"));
}

TEST_F(Verifier, MissesAnOutput) {
  clusters_.pop_back();
  EXPECT_THAT(Verdict(), Says("is never stored"));
}

TEST_F(Verifier, FindsBuffersThatOverlap) {
  memory_.offsets[kFirstProduct + 1] -= 64;
  EXPECT_THAT(Verdict(), Says("has no memory of its own"));
}

TEST_F(Verifier, FindsTransientMemoryOverALiveBuffer) {
  memory_.transients[kFirstProduct] = {.offset = memory_.offsets[kFirstProduct], .bytes = 64};
  EXPECT_THAT(Verdict(), Says("has no transient memory of its own"));
}

TEST(Gradients, FailAtAPrimitiveWithoutARule) {
  Builder builder;
  const Term x = builder.Input(0, {3});
  const Term y = CumulativeProduct(x, 0);
  EXPECT_THAT(
      Differentiator(builder, {x.id}, {}).GradientsOf({{y, builder.Input(1, {3})}}).status(),
      Says("cumulative_product has no gradient rule"));
}

}  // namespace
}  // namespace sotd::compiler
