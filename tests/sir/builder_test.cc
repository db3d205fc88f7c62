#include "translator/sir/builder.h"

#include <gtest/gtest.h>

#include "sotd/v1/sir.pb.h"
#include "translator/ops/op_set.h"

namespace sotd::sir {
namespace {

class CannedInference : public Inference {
 public:
  absl::StatusOr<std::string> Infer(const std::string& /*request*/) override {
    return answer.SerializeAsString();
  }

  v1::InferenceResult answer;
};

Argument Int(int64_t value) { return Argument::Of(Constant::Int(value)); }
Argument Bool(bool value) { return Argument::Of(Constant::Bool(value)); }

class BuilderTest : public testing::Test {
 protected:
  Argument Input(const Shape& shape, bool stop_gradient = true) {
    return Argument::Value(
        builder.AddTensorInput({DType::kFloat32, shape, ContiguousStrides(shape), stop_gradient}));
  }
  Argument Scalar(int64_t hint) {
    return Argument::Value(builder.AddScalarInput(Constant::Int(hint)));
  }
  Size Symbol(int64_t hint) {
    Size symbol = Size::Symbol(Scalar(hint).value, hint);
    builder.assumptions().AtLeast(symbol, 1);
    return symbol;
  }
  Argument Call(std::string_view callee, std::vector<Argument> arguments,
                std::vector<std::string> keywords = {}) {
    return builder.Call(callee, std::move(arguments), std::move(keywords)).value();
  }
  Graph Finish(const Argument& output) { return builder.Finish({output.value}).value().graph; }

  void AnswerWithOneTensor() {
    inference.answer.mutable_declaration()->set_is_declared(true);
    inference.answer.mutable_declaration()->set_has_static_form(true);
    inference.answer.set_outcome(v1::InferenceResult::INFERRED);
    inference.answer.mutable_result()->set_value(0);
    TensorMeta{.shape = {2, 3}}.ToProto(inference.answer.add_tensors());
  }
  Graph VariedGraph() {
    AnswerWithOneTensor();
    const Argument x = Call("Tensor.__mul__", {Input({2, 3}, false), Scalar(4)});
    const Argument y = Call("ops.reverse", {x, Argument::List({Int(0)})});
    Call("core._set_has_grad", {Bool(false)});
    const Argument row = Call("Tensor._getitem_dygraph", {y, Argument::Tuple({Int(-1)})});
    Call("ops.add_", {row, Input({3})});
    return Finish(Call("ops.sum", {x, Int(-1), Bool(true)}, {"dim", "keepdim"}));
  }

  CannedInference inference;
  Builder builder{ops::PaddleOps(), true, inference};
};

TEST_F(BuilderTest, DumpsFormsViewsAndEffects) {
  EXPECT_EQ(Dump(VariedGraph()),
            "%0: float32[2, 3] grad\n"
            "%1: int\n"
            "%2: float32[3]\n"
            "%3 = multiply %0, %1; float32[2, 3] grad\n"
            "%4 = ops.reverse(%3, [0]); float32[2, 3] strides ? may view %3; random; can raise\n"
            "set_grad_enabled value=False\n"
            "%5 = index %4, index=[1, 3 from 0 by 1]; float32[3] strides ? views %4\n"
            "%5 = add_ %5, %2; float32[3] strides ?; writes %5\n"
            "%6 = sum %3, axes=[1], keepdim=True; float32[2, 1]\n"
            "return %6\n");
}

TEST_F(BuilderTest, PutsReflectedOperandsInOrder) {
  const Graph graph = Finish(Call("Tensor.__rsub__", {Input({2}), Int(1)}));
  EXPECT_EQ(Dump(graph), "%0: float32[2]\n%1 = subtract 1, %0; float32[2]\nreturn %1\n");
}

TEST_F(BuilderTest, DigestIgnoresInputOrderUnusedInputsAndHints) {
  const Argument x = Input({2});
  const Digest first = DigestOf(Finish(Call("Tensor.__add__", {x, Scalar(1)})));

  builder = Builder(ops::PaddleOps(), true, inference);
  Input({9});
  const Argument number = Scalar(7);
  const Argument tensor = Input({2});
  const Builder::Finished second =
      builder.Finish({Call("Tensor.__add__", {tensor, number}).value}).value();
  EXPECT_EQ(second.inputs, (std::vector{tensor.value, number.value}));
  EXPECT_EQ(DigestOf(second.graph), first);

  builder = Builder(ops::PaddleOps(), true, inference);
  EXPECT_NE(DigestOf(Finish(Call("Tensor.__add__", {Input({2}, false), Scalar(1)}))), first);
}

TEST_F(BuilderTest, SpecializesTheScalarsThatShapesDependOn) {
  const Argument axis = Scalar(1);
  const Argument scaled = Call("Tensor.__mul__", {Input({2, 3}), Scalar(5)});
  const Graph graph = Finish(Call("ops.softmax", {scaled, axis}));
  EXPECT_EQ(builder.specialized(), std::vector{axis.value});
  EXPECT_EQ(graph.input_count, 2);
  EXPECT_EQ(graph.ops[1].arguments[1].ToString(), "1");
}

TEST_F(BuilderTest, ARefusedCallChangesNothing) {
  const Argument x = Input({2, 3});
  const Argument axis = Scalar(5);
  EXPECT_EQ(builder.Call("ops.softmax", {x, axis}).status().code(), kWouldRaise);
  EXPECT_EQ(builder.Call("ops.softmax", {x, x}).status().code(), kLacksElements);
  EXPECT_EQ(builder.Call("ops.add_", {x, Input({4, 2, 3})}).status().code(), kNotSupported);
  EXPECT_EQ(builder.op_count(), 0);
  EXPECT_EQ(builder.value_count(), 3);
  EXPECT_TRUE(builder.specialized().empty());
}

TEST_F(BuilderTest, CarriesSymbolicSizesAndReportsAssumptions) {
  const Argument x = Input({Symbol(8), 3});
  const Argument joined = Call("ops.concat", {Argument::List({x, x}), Int(0)});
  EXPECT_EQ(builder.meta(joined.value).ToString(), "float32[2 * s0, 3]");
  EXPECT_TRUE(builder.assumptions().items().empty());
  Call("Tensor.__add__", {x, Input({8, 3})});
  ASSERT_EQ(builder.assumptions().items().size(), 1);
  EXPECT_EQ(builder.assumptions().items()[0].ToString(), "s0 == 8");
}

TEST_F(BuilderTest, ReplacesEqualSymbolsAndDropsSizeArithmetic) {
  const auto build = [&](int64_t hint) {
    builder = Builder(ops::PaddleOps(), true, inference);
    const Argument x = Input({Symbol(hint), 4});
    const Argument sum = Call("Tensor.__add__", {Input({Symbol(hint), 4}), x});
    const Argument rows =
        Call("Tensor._getitem_dygraph", {Call("ops.shape64", {x}), Argument::Tuple({Int(0)})});
    const Argument twice = Call("Tensor.__mul__", {rows, Int(2)});
    return Finish(Call("ops.reshape", {sum, Argument::List({twice, Int(-1)})}));
  };
  EXPECT_EQ(Dump(build(5)),
            "%0: int s0 >= 1\n"
            "%1: float32[s0, 4]\n"
            "%2: float32[s0, 4]\n"
            "%3 = add %1, %2; float32[s0, 4]\n"
            "%4 = reshape %3; float32[2 * s0, 2] views %3\n"
            "return %4\n");
  EXPECT_EQ(DigestOf(build(1)), DigestOf(build(7)));
}

TEST_F(BuilderTest, RejectsMalformedCallsAndAnswers) {
  const auto code = [&](std::string_view callee, std::vector<Argument> arguments) {
    return builder.Call(callee, std::move(arguments)).status().code();
  };
  EXPECT_EQ(code("ops.relu", {Argument::Value(9)}), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(code("ops.relu", {}), kNotSupported);
  AnswerWithOneTensor();
  inference.answer.mutable_result()->set_value(1);
  EXPECT_EQ(code("ops.reverse", {Input({2})}), absl::StatusCode::kInvalidArgument);
}

TEST_F(BuilderTest, SurvivesStorage) {
  const Graph graph = VariedGraph();
  v1::Graph stored;
  graph.ToProto(&stored);
  const Graph loaded = Graph::FromProto(stored, ops::PaddleOps()).value();
  EXPECT_EQ(Dump(loaded), Dump(graph));
  EXPECT_EQ(DigestOf(loaded), DigestOf(graph));
  stored.set_outputs(0, 99);
  EXPECT_EQ(Graph::FromProto(stored, ops::PaddleOps()).status().code(),
            absl::StatusCode::kDataLoss);
}

TEST_F(BuilderTest, DamagedBytesGiveAnErrorOrAConsistentGraph) {
  v1::Graph stored;
  VariedGraph().ToProto(&stored);
  const std::string bytes = stored.SerializeAsString();
  int refused = 0;
  for (size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    if (bit % 8 == 7) continue;  // Protobuf logs each string that is not UTF-8.
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    if (!stored.ParseFromString(damaged)) continue;
    const absl::StatusOr<Graph> graph = Graph::FromProto(stored, ops::PaddleOps());
    refused += graph.ok() ? 0 : 1;
    if (!graph.ok()) continue;
    for (const ValueId output : graph->outputs) EXPECT_LT(output, graph->values.size());
  }
  EXPECT_GT(refused, 0);
}

TEST(IsLeaf, TellsOpsFromBuiltIns) {
  for (const char* name : {"ops.flip", "eager_ops.linear", "Tensor.clone", "core._set_has_grad"}) {
    EXPECT_TRUE(ops::PaddleOps().IsLeaf(name)) << name;
  }
  for (const char* name : {"abs", "sum", "setattr", "Tensor.numpy", "core._has_grad", "ops."}) {
    EXPECT_FALSE(ops::PaddleOps().IsLeaf(name)) << name;
  }
}

}  // namespace
}  // namespace sotd::sir
