#include "translator/compiler/ir/size_expressions.h"

#include <algorithm>

namespace sotd::compiler {
namespace {

bool AreConstantNumbers(Number a, Number b) { return IsConstant(a) && IsConstant(b); }

}  // namespace

Number SizeExpressions::Of(const Size& size) {
  if (size.is_constant()) {
    is_exact_ = is_exact_ && size.hint() < kFirstExpression;
    return size.hint();
  }
  if (const auto known = known_.find(size); known != known_.end()) return known->second;
  return known_[size] = Expand(size);
}

Dims SizeExpressions::Of(const Shape& shape) {
  Dims numbers;
  for (const Size& size : shape) numbers.push_back(Of(size));
  return numbers;
}

Number SizeExpressions::Expand(const Size& size) {
  if (!size.is_exact()) {
    is_exact_ = false;
    return 0;
  }
  if (size.kind() == Size::Kind::kSymbol)
    return Emit(v1::SizeExpression::INTEGER_INPUT, size.symbol(), 0);
  if (size.kind() == Size::Kind::kFloorDivide) {
    const Number dividend = Of(size.left());
    return Emit(v1::SizeExpression::FLOOR_DIVIDE, dividend, Of(size.right()));
  }
  Number sum = 0;
  for (const Size::Term& term : size.terms()) {
    Number product = 1;
    for (const Size& factor : term.factors) product = Multiply(product, Of(factor));
    sum = Add(sum, Multiply(product, term.coefficient));
  }
  return sum;
}

Number SizeExpressions::Add(Number a, Number b) {
  if (a == 0 || b == 0 || AreConstantNumbers(a, b)) return a + b;
  return Emit(v1::SizeExpression::ADD, std::max(a, b), std::min(a, b));
}

Number SizeExpressions::Multiply(Number a, Number b) {
  if (a == 1 || b == 1 || AreConstantNumbers(a, b)) return a * b;
  return Emit(v1::SizeExpression::MULTIPLY, std::max(a, b), std::min(a, b));
}

Number SizeExpressions::Maximum(Number a, Number b) {
  if (a == b || AreConstantNumbers(a, b)) return std::max(a, b);
  return Emit(v1::SizeExpression::MAXIMUM, std::max(a, b), std::min(a, b));
}

Number SizeExpressions::IsAtMost(Number a, Number b) {
  if (AreConstantNumbers(a, b)) return a <= b ? 1 : 0;
  return Emit(v1::SizeExpression::IS_AT_MOST, a, b);
}

void SizeExpressions::Require(const Size& size) {
  const Number number = Of(size);
  bool is_late = false;
  size.ForEachSymbol([&](const Size& each) { is_late |= each.symbol() >= first_learned_; });
  if (is_late) {
    if (!Contains(late_conditions_, number)) late_conditions_.push_back(number);
  } else if (std::ranges::count(plan_.conditions(), number) == 0) {
    plan_.add_conditions(number);
  }
}

Number SizeExpressions::Emit(v1::SizeExpression::Operation operation, Number left, Number right) {
  const auto [entry, is_new] = emitted_.try_emplace(
      {operation, left, right}, kFirstExpression + plan_.size_expressions_size());
  if (is_new) {
    v1::SizeExpression& expression = *plan_.add_size_expressions();
    expression.set_operation(operation);
    expression.set_left(left);
    expression.set_right(right);
  }
  return entry->second;
}

void SizeExpressions::MoveTo(v1::Plan& plan) && {
  plan.mutable_size_expressions()->Swap(plan_.mutable_size_expressions());
  plan.mutable_conditions()->Swap(plan_.mutable_conditions());
}

}  // namespace sotd::compiler
