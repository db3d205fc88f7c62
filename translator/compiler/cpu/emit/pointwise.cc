#include "translator/compiler/cpu/emit/pointwise.h"

#include <map>

#include "absl/strings/substitute.h"

namespace sotd::compiler {
namespace expression {
namespace {

// One for each pointwise row of ir/primitives.h. The functions are those of cpu/library/.
constexpr const char* kCopy = "$0";
constexpr const char* kAdd = "$0 + $1";
constexpr const char* kSubtract = "$0 - $1";
constexpr const char* kMultiply = "$0 * $1";
constexpr const char* kDivide = "$0 / $1";
constexpr const char* kIfLess = "IfLess($0, $1, $2, $3)";
constexpr const char* kIfLessEqual = "IfLessEqual($0, $1, $2, $3)";
constexpr const char* kIfEqual = "IfEqual($0, $1, $2, $3)";
constexpr const char* kToFloat = "ToFloats($0)";
constexpr const char* kToInteger = "ToLongs($0)";
constexpr const char* kToInt32 = "Widened(Narrowed($0))";
constexpr const char* kAbs = "Abs($0)";
constexpr const char* kCopySign = "WithSignOf($1, Abs($0))";
constexpr const char* kFloorDivide = "FloorDivide($0, $1)";
constexpr const char* kBitwiseAnd = "$0 & $1";
constexpr const char* kShiftLeft = "$0 << $1";
constexpr const char* kShiftRight = "$0 >> $1";
constexpr const char* kRound = "Round($0)";
constexpr const char* kRemainder = "Remainder($0, $1)";
constexpr const char* kPower = "Power($0, $1)";
constexpr const char* kSin = "SinOfTurned($0, 0)";
constexpr const char* kCos = "SinOfTurned($0, 1)";
constexpr const char* kAtan = "Atan($0)";
constexpr const char* kSqrt = "Sqrt($0)";
constexpr const char* kExp = "Exp($0)";
constexpr const char* kLog = "Log($0)";
constexpr const char* kLog2 = "Log2($0)";
constexpr const char* kLog10 = "Log10($0)";
constexpr const char* kTanh = "Tanh($0)";
constexpr const char* kErf = "Erf($0)";
constexpr const char* kSigmoid = "Sigmoid($0)";

}  // namespace
}  // namespace expression

std::string ExpressionOf(const Node& node, std::vector<std::string> operands) {
  static const auto* const kExpressions = new std::map<Primitive, const char*>{
#define SOTD_EXPRESSION(identifier, ...) {Primitive::k##identifier, expression::k##identifier},
      SOTD_POINTWISE_PRIMITIVES(SOTD_EXPRESSION)
#undef SOTD_EXPRESSION
  };
  operands.resize(4);
  if (node.primitive == Primitive::kIfLess && sir::IsFloat(node.dtype)) {
    const auto& x = operands;
    if (x[2] == x[1] && x[3] == x[0]) return absl::Substitute("AtLeast($0, $1)", x[0], x[1]);
    if (x[2] == x[0] && x[3] == x[1]) return absl::Substitute("AtMost($1, $0)", x[0], x[1]);
  }
  return absl::Substitute(kExpressions->at(node.primitive), operands[0], operands[1], operands[2],
                          operands[3]);
}

}  // namespace sotd::compiler
