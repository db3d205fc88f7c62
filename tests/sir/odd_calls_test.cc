// Calls come from workers, so no arguments may crash a rule.

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "sotd/v1/sir.pb.h"
#include "translator/ops/op_set.h"
#include "translator/sir/builder.h"

namespace sotd::sir {
namespace {

class NoInference : public Inference {
 public:
  absl::StatusOr<std::string> Infer(const std::string& /*request*/) override { return ""; }
};

// Makes arguments of the right types, with values at the edges.
class OddArguments {
 public:
  OddArguments(Builder& builder, std::mt19937& random) : builder_(builder), random_(random) {}

  Argument For(Parameter::Type type) {
    using Type = Parameter::Type;
    switch (type) {
      case Type::kTensor:
      case Type::kData:
      case Type::kWorkspace:
        return Tensor();
      case Type::kTensors:
        return Several(Type::kTensor);
      case Type::kBool:
        return Argument::Of(Constant::Bool(Pick({true, false})));
      case Type::kSize:
        return Pick({true, false}) ? For(Type::kInt) : Argument::Of(Symbol({0, 1, 2, -1, kHuge}));
      case Type::kSomeSizes:
      case Type::kSizes:
        return Several(Type::kSize);
      case Type::kInt:
        return Argument::Of(Constant::Int(Pick<int64_t>({0, 0, 1, 1, 1, 2, -1, -2, 7, kHuge})));
      case Type::kNumber:
      case Type::kFloat:
        return Argument::Of(Constant::Float(Pick({0.0, 1e-5, -1.0, 1e300, kNan})));
      case Type::kInts:
      case Type::kAxes:
        return Several(Type::kInt);
      case Type::kStr:
        return Argument::Of(Constant::Text(Pick({"NCHW", "NHWC", "SAME", "EXPLICIT", "max", ""})));
      case Type::kDType:
        return Argument::Of(Constant::Name(Pick({"dtype.float32", "dtype.int64"})));
      case Type::kPlace:
        return Argument::Of(Constant::Name(Pick({"Place.cpu", "Place.undefined:0"})));
      case Type::kIndex:
        return Several(Type::kAny);
      case Type::kAny:
        break;
    }
    if (random_() % 4 == 0) return Argument::Slice(For(Type::kInt), Argument(), For(Type::kInt));
    if (random_() % 6 == 0) return Argument::Of(Pick({Constant(), Constant::Name("Ellipsis")}));
    return For(Pick({Type::kTensor, Type::kInt, Type::kFloat}));
  }

 private:
  static constexpr int64_t kHuge = std::numeric_limits<int32_t>::max();
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  Size Symbol(std::initializer_list<int64_t> hints) {
    const int64_t hint = Pick(hints);
    return Size::Symbol(builder_.AddScalarInput(Constant::Int(hint)), hint);
  }

  Argument Several(Parameter::Type type) {
    std::vector<Argument> items(Pick({0, 1, 2, 2, 2, 3, 4, 6}));
    for (Argument& item : items) item = For(type);
    return Argument::Tuple(std::move(items));
  }

  Argument Tensor() {
    TensorMeta meta{.dtype = Pick({DType::kFloat32, DType::kFloat32, DType::kInt64, DType::kBool}),
                    .shape = Shape(Pick({0, 1, 1, 2, 2, 4, 4, 5})),
                    .stop_gradient = Pick({true, false})};
    for (Size& size : meta.shape) size = Pick({0, 1, 1, 2, 2, 2, 2, 2, 500});
    if (meta.rank() > 0 && Pick({true, false})) meta.shape[0] = Symbol({0, 1, 2, 2});
    if (Pick({true, false})) meta.strides = ContiguousStrides(meta.shape);
    return Argument::Value(builder_.AddTensorInput(std::move(meta)));
  }

  Builder& builder_;
  std::mt19937& random_;
};

TEST(OddCalls, AreRefusedOrGiveAGraphThatLoads) {
  constexpr int kCallsPerLeaf = 100;
  NoInference inference;
  std::mt19937 random(1);
  int accepted = 0;
  for (const auto& [name, leaf] : ops::PaddleOps().leaves()) {
    const std::string callee = ops::PaddleOps().Find(name) != nullptr ? name : "ops." + name;
    for (int i = 0; i < kCallsPerLeaf; ++i) {
      Builder builder(ops::PaddleOps(), true, inference);
      OddArguments odd(builder, random);
      std::vector<Argument> arguments;
      for (const Parameter& parameter : leaf.signature)
        arguments.push_back(odd.For(parameter.type));
      if (!builder.Call(callee, std::move(arguments)).ok()) continue;
      ++accepted;
      v1::Graph stored;
      builder.Finish({}).value().graph.ToProto(&stored);
      ASSERT_TRUE(Graph::FromProto(stored, ops::PaddleOps()).ok()) << stored.DebugString();
    }
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace sotd::sir
