#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <utility>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/dims.h"

namespace sotd::compiler {

// A constant, or the name of a size expression. See v1.SizeExpression.
using Number = int64_t;

inline constexpr Number kFirstExpression = int64_t{1} << 62;
inline bool IsConstant(Number number) { return number < kFirstExpression; }

// What a plan computes from its scalar inputs in each call. Constants fold, and equal expressions
// are one.
class SizeExpressions {
 public:
  // The symbols from that one on are learned sizes.
  explicit SizeExpressions(sir::ValueId first_learned = UINT32_MAX)
      : first_learned_(first_learned) {}

  Number Of(const Size& size);
  Dims Of(const Shape& shape);
  Number RealInput(uint32_t slot) { return Emit(v1::SizeExpression::REAL_INPUT, slot, 0); }
  Number Add(Number a, Number b);
  Number Multiply(Number a, Number b);
  Number Maximum(Number a, Number b);
  Number IsAtMost(Number a, Number b);  // 1 or 0.

  // The plan serves no call in which the size is negative.
  void Require(const Size& size);
  // What has been required of learned sizes since the last time. That is no condition of the plan.
  Dims TakeLateConditions() { return std::exchange(late_conditions_, {}); }
  uint32_t count() const { return plan_.size_expressions_size(); }

  // False if a size outgrew what an expression can hold. The plan is then of no use.
  bool is_exact() const { return is_exact_; }
  void MoveTo(v1::Plan& plan) &&;

 private:
  Number Emit(v1::SizeExpression::Operation operation, Number left, Number right);
  Number Expand(const Size& size);

  sir::ValueId first_learned_;
  Dims late_conditions_;
  v1::Plan plan_;
  std::map<std::tuple<v1::SizeExpression::Operation, Number, Number>, Number> emitted_;
  std::map<Size, Number, Size::Order> known_;
  bool is_exact_ = true;
};

}  // namespace sotd::compiler
