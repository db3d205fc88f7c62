#include "translator/bytecode/function.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

#include "sotd/v1/code.pb.h"
#include "translator/bytecode/builder.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {
namespace {

using ::testing::HasSubstr;
using enum Opcode;

MATCHER_P(IsRefusedFor, reason, "") {
  *result_listener << arg.ToString();
  return absl::IsInvalidArgument(arg) && arg.ToString().find(reason) != std::string::npos;
}

TEST(FindDialectTest, NamesTheSupportedVersions) {
  EXPECT_EQ((*FindDialect(3531))->minor, 12);
  const absl::Status status = FindDialect(3425).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_THAT(status.ToString(), HasSubstr("3.10, 3.11, 3.12, 3.13, 3.14"));
}

class EveryDialectTest : public ::testing::TestWithParam<size_t> {
 protected:
  const Dialect& dialect() const { return AllDialects()[GetParam()]; }

  absl::StatusOr<v1::Code> Finish() { return std::move(code_).Finish(); }
  Function Decoded() { return Decode(dialect(), Finish().value()).value(); }

  // for item in x:
  //     if item: break
  // return x
  void WriteLoop() {
    const auto next = code_.NewLabel(), stop = code_.NewLabel(), done = code_.NewLabel();
    code_.LoadLocal(0);
    code_.Emit(kGetIter);
    code_.Bind(next);
    code_.Emit({.opcode = kForIter, .target = done.id});
    code_.JumpIf(Condition::kTrue, stop);
    code_.Jump(next);
    code_.Bind(stop);
    code_.Emit(kPop);
    code_.Jump(done);
    code_.Bind(done);
    code_.LoadLocal(0);
    code_.Emit(kReturn);
  }

  Builder code_{dialect(), "f", {"x"}};
};

TEST_P(EveryDialectTest, ALoopReadsTheSame) {
  WriteLoop();
  Function function = Decoded();
  for (Instruction& instruction : function.instructions) instruction.second = 0;
  EXPECT_EQ(Dump(function),
            "0 LoadLocal x\n1 GetIter\n2 ForIter to 7 (loop)\n3 JumpIf 1 to 5 (loop)\n"
            "4 Jump to 2 (loop)\n5 Pop\n6 Jump to 7\n7 LoadLocal x\n8 Return\n");
}

TEST_P(EveryDialectTest, ACallIsOneInstructionWithItsKeywords) {
  code_.LoadLocal(0);
  code_.BeginCall();
  for (int i = 0; i < 3; ++i) code_.LoadConst(Constant::Int(i));
  code_.Call(3, {"a", "b"});
  code_.Emit(kReturn);
  EXPECT_THAT(Dump(Decoded()), ::testing::ContainsRegex("LoadConst 2\n. Call 3 a= b=\n. Return"));
}

// What straight code that only loads constants and moves them leaves before its last instruction.
std::vector<int> FinalStack(const Function& function) {
  std::vector<int> stack;
  for (const Instruction& step : function.instructions) {
    if (step.opcode == kLoadConst) stack.push_back(step.arg);
    if (step.opcode == kPop) stack.pop_back();
    if (step.opcode == kCopy) stack.push_back(stack[stack.size() - step.arg]);
    if (step.opcode == kSwap) std::swap(stack[stack.size() - step.arg], stack.back());
    if (step.opcode == kRotate) std::rotate(stack.end() - step.arg, stack.end() - 1, stack.end());
  }
  return stack;
}

TEST_P(EveryDialectTest, MovesStackItemsWithWhateverOpcodesItHas) {
  for (const Opcode opcode : {kCopy, kSwap, kRotate}) {
    for (int depth = 1; depth <= 6; ++depth) {
      Function function{.dialect = &dialect(), .constants = std::vector<Constant>(6)};
      for (int item = 0; item < 6; ++item) function.instructions.push_back({kLoadConst, item});
      function.instructions.push_back({opcode, depth});
      function.instructions.push_back({kRaise});
      EXPECT_EQ(FinalStack(*Decode(dialect(), *Assemble(function))), FinalStack(function))
          << Dump(function);
    }
  }
}

TEST_P(EveryDialectTest, ConstantsThatCompareEqualStayApart) {
  const int one = code_.AddConstant(Constant::Int(1));
  EXPECT_NE(code_.AddConstant(Constant::Bool(true)), one);
  EXPECT_NE(code_.AddConstant(Constant::Float(1)), one);
  EXPECT_EQ(code_.AddConstant(Constant::Int(1)), one);
}

TEST_P(EveryDialectTest, JumpsBackwardOverThousandsOfLocals) {
  const auto top = code_.NewLabel();
  code_.Bind(top);
  for (int i = 0; i < 5000; ++i) {
    code_.LoadLocal(i);
    code_.StoreLocal(code_.AddLocal("v" + std::to_string(i)));
  }
  code_.LoadLocal(5000);
  code_.JumpIf(Condition::kNone, top);
  code_.LoadLocal(0);
  code_.Emit(kReturn);
  const Function function = Decoded();
  EXPECT_EQ(function.instructions[9999].arg, 5000);
  EXPECT_TRUE(function.instructions[0].in_loop);
  EXPECT_FALSE(function.instructions.back().in_loop);
}

TEST_P(EveryDialectTest, KeepsLinesThatAreFarApart) {
  const std::vector<std::optional<Position>> positions = {Position{1000, 1000}, std::nullopt,
                                                          Position{-128, -128}, Position{0, 0}};
  for (const auto& position : positions) {
    code_.SetPosition(position);
    code_.Emit(kNop);
  }
  code_.Emit(kRaise);
  const Function function = Decoded();
  for (size_t i = 0; i < positions.size(); ++i) {
    EXPECT_EQ(function.instructions[i].position, positions[i]) << i;
  }
}

TEST_P(EveryDialectTest, CodeAfterAHandlerIsInNoHandlerAndNoLoop) {
  const auto after = code_.NewLabel(), handler = code_.NewLabel();
  const bool blocks = dialect().block_stack;
  if (blocks) code_.Emit({.opcode = kSetupBlock, .target = handler.id});
  code_.SetHandler(Handler{handler.id});
  code_.Emit(kRaise);
  code_.SetHandler(std::nullopt);
  code_.Bind(after);
  code_.Emit(kRaise);
  code_.Bind(handler);
  if (!blocks) code_.Emit(kBeginHandling);
  for (int i = 0; i < (blocks ? 3 : 1); ++i) code_.Emit(kPop);
  code_.Emit(blocks ? kEndHandlingTriple : kEndHandling);
  code_.Jump(after);
  EXPECT_THAT(Dump(Decoded()), ::testing::ContainsRegex(
                                   "Raise except .\n. Raise\n(.*\\(handler\\)\n)+. Jump to .\n$"));
}

TEST_P(EveryDialectTest, RefusesAnUnderflow) {
  code_.Emit(kReturn);
  EXPECT_THAT(Finish().status(), IsRefusedFor("underflows"));
}

TEST_P(EveryDialectTest, RefusesToRunOffTheEnd) {
  code_.Emit(kNop);
  EXPECT_THAT(Finish().status(), IsRefusedFor("runs off the end"));
}

TEST_P(EveryDialectTest, RefusesToLeakTheStack) {
  code_.LoadLocal(0);
  code_.LoadLocal(0);
  code_.Emit(kReturn);
  EXPECT_THAT(Finish().status(), IsRefusedFor("leaves something"));
}

TEST_P(EveryDialectTest, RefusesAGrowingStack) {
  const auto top = code_.NewLabel();
  code_.Bind(top);
  code_.LoadLocal(0);
  code_.Jump(top);
  EXPECT_THAT(Finish().status(), IsRefusedFor("stacks that differ"));
}

TEST_P(EveryDialectTest, RefusesANullAsAValue) {
  code_.Emit(kPushNull);
  code_.Emit(kReturn);
  EXPECT_THAT(Finish().status(), IsRefusedFor("NULL"));
}

TEST_P(EveryDialectTest, RefusesANullOnTheWrongSideOfItsCallable) {
  code_.LoadLocal(0);
  code_.AddNullToCallable();
  code_.Emit(kSwap, 2);
  code_.Emit({.opcode = kCall, .two_call_slots = true});
  code_.Emit(kReturn);
  EXPECT_THAT(Finish().status(), IsRefusedFor("NULL"));
}

TEST_P(EveryDialectTest, RefusesAnOperandOutOfRange) {
  for (const Opcode opcode : {kLoadLocal, kLoadConst, kLoadGlobal, kLoadCell}) {
    Builder code(dialect(), "f", {"x"});
    code.Emit(opcode, opcode == kLoadCell ? 0 : 1);
    code.Emit(kReturn);
    EXPECT_THAT(std::move(code).Finish().status(), IsRefusedFor("operand out of range"));
  }
}

TEST_P(EveryDialectTest, RefusesAnUnboundLabel) {
  code_.Jump(code_.NewLabel());
  EXPECT_THAT(Finish().status(), IsRefusedFor("target out of range"));
}

TEST_P(EveryDialectTest, VerifyRefusesASmallStack) {
  WriteLoop();
  v1::Code code = *Finish();
  code.set_stack_size(1);
  EXPECT_THAT(Verify(dialect(), code), IsRefusedFor("has a stack of 1"));
}

TEST_P(EveryDialectTest, VerifyRefusesAnUncheckedLoadOfAnUnboundSlot) {
  code_.LoadLocal(0);
  code_.Emit(kReturn);
  v1::Code code = *Finish();
  code.set_argument_count(0);
  EXPECT_EQ(Verify(dialect(), code).ok(), !dialect().Has(Native::LOAD_FAST_CHECK));
}

TEST_P(EveryDialectTest, DamagedCodeIsRefusedOrWellFormed) {
  WriteLoop();
  const v1::Code intact = *Finish();
  std::mt19937 random(GetParam());
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    v1::Code code = intact;
    for (std::string* bytes :
         {code.mutable_instructions(), code.mutable_line_table(), code.mutable_exception_table()}) {
      if (random() % 8 == 0) bytes->resize(random() % (bytes->size() + 6));
      for (int i = 0; !bytes->empty() && (i == 0 || random() % 2 == 0); ++i) {
        (*bytes)[random() % bytes->size()] = static_cast<char>(random() >> (random() % 2 * 29));
      }
    }
    absl::StatusOr<Function> function = Decode(dialect(), code);
    if (!function.ok()) {
      ++refused;
      ASSERT_THAT(function.status(), IsRefusedFor(""));
      continue;
    }
    ASSERT_FALSE(Dump(*function).empty());
    const absl::Status status = Assemble(*std::move(function)).status();
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 5000);
}

INSTANTIATE_TEST_SUITE_P(, EveryDialectTest, ::testing::Range<size_t>(0, AllDialects().size()));

}  // namespace
}  // namespace sotd::bytecode
