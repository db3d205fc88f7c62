#include "translator/compiler/ir/formulas.h"

#include <algorithm>

namespace sotd::compiler {
namespace {

bool AreConstantNumbers(Number a, Number b) { return IsConstant(a) && IsConstant(b); }

}  // namespace

Number Formulas::Of(const Size& size) {
  if (size.is_constant()) {
    is_exact_ = is_exact_ && size.hint() < kFirstFormula;
    return size.hint();
  }
  if (const auto known = known_.find(size); known != known_.end()) return known->second;
  return known_[size] = Expand(size);
}

Dims Formulas::Of(const Shape& shape) {
  Dims numbers;
  for (const Size& size : shape) numbers.push_back(Of(size));
  return numbers;
}

Number Formulas::Expand(const Size& size) {
  if (!size.is_exact()) {
    is_exact_ = false;
    return 0;
  }
  if (size.kind() == Size::Kind::kSymbol) return Emit(v1::Formula::INTEGER_INPUT, size.symbol(), 0);
  if (size.kind() == Size::Kind::kFloorDivide) {
    const Number dividend = Of(size.left());
    return Emit(v1::Formula::FLOOR_DIVIDE, dividend, Of(size.right()));
  }
  Number sum = 0;
  for (const Size::Term& term : size.terms()) {
    Number product = 1;
    for (const Size& factor : term.factors) product = Multiply(product, Of(factor));
    sum = Add(sum, Multiply(product, term.coefficient));
  }
  return sum;
}

Number Formulas::Add(Number a, Number b) {
  if (a == 0 || b == 0 || AreConstantNumbers(a, b)) return a + b;
  return Emit(v1::Formula::ADD, std::max(a, b), std::min(a, b));
}

Number Formulas::Multiply(Number a, Number b) {
  if (a == 1 || b == 1 || AreConstantNumbers(a, b)) return a * b;
  return Emit(v1::Formula::MULTIPLY, std::max(a, b), std::min(a, b));
}

Number Formulas::Maximum(Number a, Number b) {
  if (a == b || AreConstantNumbers(a, b)) return std::max(a, b);
  return Emit(v1::Formula::MAXIMUM, std::max(a, b), std::min(a, b));
}

void Formulas::Require(const Size& size) {
  const Number number = Of(size);
  if (std::ranges::count(plan_.conditions(), number) == 0) plan_.add_conditions(number);
}

Number Formulas::Emit(v1::Formula::Operation operation, Number left, Number right) {
  const auto [entry, is_new] =
      emitted_.try_emplace({operation, left, right}, kFirstFormula + plan_.formulas_size());
  if (is_new) {
    v1::Formula& formula = *plan_.add_formulas();
    formula.set_operation(operation);
    formula.set_left(left);
    formula.set_right(right);
  }
  return entry->second;
}

void Formulas::MoveTo(v1::Plan& plan) && {
  plan.mutable_formulas()->Swap(plan_.mutable_formulas());
  plan.mutable_conditions()->Swap(plan_.mutable_conditions());
}

}  // namespace sotd::compiler
