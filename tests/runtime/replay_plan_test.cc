#include "translator/backends/replay_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "translator/ops/op_set.h"
#include "translator/sir/builder.h"

namespace sotd::compiler {
namespace {

using sir::Argument;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ReplayPlanTest : public testing::Test, private sir::Inference {
 protected:
  Argument Input(sir::DType dtype = sir::DType::kFloat32) {
    const sir::Shape shape = {4, 4};
    return Argument::Value(builder_.AddTensorInput({dtype, shape, sir::ContiguousStrides(shape)}));
  }
  Argument Call(std::string_view callee, std::vector<Argument> arguments) {
    return builder_.Call(callee, std::move(arguments)).value();
  }
  // An op that raises on a bad index.
  Argument LookUp(const Argument& table) {
    return Call("ops.embedding", {Input(sir::DType::kInt64), table, Argument::Of(Constant::Int(-1)),
                                  Argument::Of(Constant::Bool(false))});
  }
  v1::Plan Finish(const Argument& output) {
    return BuildReplayPlan(builder_.Finish({output.value}).value().graph);
  }

  static std::vector<bool> Commits(const v1::Plan& plan) {
    std::vector<bool> commits;
    for (const v1::Step& step : plan.steps()) commits.push_back(step.commits());
    return commits;
  }

 private:
  absl::StatusOr<std::string> Infer(const std::string& /*request*/) override {
    return absl::InternalError("these ops all have rules");
  }

  sir::Builder builder_{ops::PaddleOps(), true, *this};
};

TEST_F(ReplayPlanTest, ReleasesEachIntermediateAtItsLastUse) {
  const Argument x = Input();
  const Argument used_twice = Call("ops.exp", {x});
  Call("ops.tanh", {used_twice});
  const v1::Plan plan = Finish(Call("ops.add", {used_twice, x}));
  EXPECT_THAT(plan.steps(0).released(), IsEmpty());
  EXPECT_THAT(plan.steps(1).released(), ElementsAre(2));
  EXPECT_THAT(plan.steps(2).released(), ElementsAre(1));
  EXPECT_EQ(plan.undo().ByteSizeLong(), 0);
}

TEST_F(ReplayPlanTest, SavesAnInputThatIsWrittenThroughAViewBeforeAFailure) {
  const Argument x = Input();
  const Argument flat = Call("ops.reshape", {x, Argument::List({Argument::Of(Constant::Int(16))})});
  Call("ops.add_", {flat, flat});
  const v1::Plan plan = Finish(LookUp(x));
  EXPECT_THAT(plan.undo().inputs(), ElementsAre(0));
  EXPECT_THAT(Commits(plan), ElementsAre(false, false, false));
}

TEST_F(ReplayPlanTest, CommitsAWriteThatNoFailureFollows) {
  const Argument x = Input();
  LookUp(x);
  const v1::Plan plan = Finish(Call("ops.add_", {x, x}));
  EXPECT_THAT(plan.undo().inputs(), IsEmpty());
  EXPECT_THAT(Commits(plan), ElementsAre(false, true));
}

TEST_F(ReplayPlanTest, IgnoresAWriteToAnIntermediate) {
  const Argument own = Call("ops.exp", {Input()});
  const v1::Plan plan = Finish(LookUp(Call("ops.add_", {own, own})));
  EXPECT_THAT(plan.undo().inputs(), IsEmpty());
  EXPECT_THAT(Commits(plan), ElementsAre(false, false, false));
}

TEST_F(ReplayPlanTest, SavesTheModesThatItChanges) {
  const Argument x = Input();
  Call("core._set_has_grad", {Argument::Of(Constant::Bool(false))});
  const v1::Plan plan = Finish(Call("ops.exp", {x}));
  EXPECT_TRUE(plan.undo().grad_mode());
  EXPECT_FALSE(plan.undo().random_state());
}

}  // namespace
}  // namespace sotd::compiler
