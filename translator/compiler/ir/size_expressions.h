#pragma once

#include <cstdint>
#include <map>
#include <tuple>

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
  Number Of(const Size& size);
  Dims Of(const Shape& shape);
  Number RealInput(uint32_t slot) { return Emit(v1::SizeExpression::REAL_INPUT, slot, 0); }
  Number Add(Number a, Number b);
  Number Multiply(Number a, Number b);
  Number Maximum(Number a, Number b);
  Number IsAtMost(Number a, Number b);  // 1 or 0.

  // The plan serves no call in which the size is negative.
  void Require(const Size& size);

  // False if a size outgrew what an expression can hold. The plan is then of no use.
  bool is_exact() const { return is_exact_; }
  void MoveTo(v1::Plan& plan) &&;

 private:
  Number Emit(v1::SizeExpression::Operation operation, Number left, Number right);
  Number Expand(const Size& size);

  v1::Plan plan_;
  std::map<std::tuple<v1::SizeExpression::Operation, Number, Number>, Number> emitted_;
  std::map<Size, Number, Size::Order> known_;
  bool is_exact_ = true;
};

}  // namespace sotd::compiler
