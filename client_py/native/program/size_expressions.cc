#include "client_py/native/program/size_expressions.h"

#include <algorithm>
#include <bit>

namespace sotd::native {

SizeExpressions::SizeExpressions(const Message& plan, size_t input_count, size_t slot_count)
    : conditions_(plan.Ints("conditions")) {
  for (const Message& expression : plan.Children("size_expressions")) {
    const auto operation = static_cast<Operation>(
        expression.Index("operation", static_cast<size_t>(Operation::kIsAtMost) + 1));
    const Number left = operation <= Operation::kRealInput
                            ? static_cast<Number>(expression.Index("left", slot_count))
                            : expression.Int("left");
    const auto is_late = [&](Number number) {
      return number >= kFirstExpression && expressions_.at(number - kFirstExpression).is_late;
    };
    const Number right = expression.Int("right");
    expressions_.push_back({operation, left, right,
                            operation <= Operation::kRealInput
                                ? left >= static_cast<Number>(input_count)
                                : is_late(left) || is_late(right)});
  }
}

bool SizeExpressions::Apply(Operation operation, int64_t left, int64_t right, PyObject* input,
                            int64_t& result) {
  switch (operation) {
    case Operation::kIntegerInput: {
      if (input == nullptr || !PyLong_Check(input)) return false;
      int overflow = 0;
      result = PyLong_AsLongLongAndOverflow(input, &overflow);
      return overflow == 0;
    }
    case Operation::kRealInput:
      if (input == nullptr || !PyFloat_Check(input)) return false;
      result = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(input));
      return true;
    case Operation::kAdd:
      return !__builtin_add_overflow(left, right, &result);
    case Operation::kMultiply:
      return !__builtin_mul_overflow(left, right, &result);
    case Operation::kFloorDivide:
      if (right == 0 || (right == -1 && left == INT64_MIN)) return false;
      result = left / right - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
      return true;
    case Operation::kMaximum:
      result = std::max(left, right);
      return true;
    case Operation::kIsAtMost:
      result = left <= right ? 1 : 0;
      return true;
  }
  return false;
}

std::optional<Numbers> SizeExpressions::Evaluate(std::span<PyObject* const> inputs) const {
  Numbers numbers;
  if (expressions_.empty()) return numbers;
  numbers.values_ = std::make_shared_for_overwrite<int64_t[]>(expressions_.size());
  int64_t* result = numbers.values_.get();
  for (const auto& [operation, left, right, is_late] : expressions_) {
    *result = 0;
    PyObject* input = !is_late && operation <= Operation::kRealInput ? inputs[left] : nullptr;
    if (!is_late && !Apply(operation, numbers[left], numbers[right], input, *result))
      return std::nullopt;
    ++result;
    ++numbers.count_;
  }
  if (std::ranges::any_of(conditions_, [&](Number number) { return numbers[number] < 0; })) {
    return std::nullopt;
  }
  return numbers;
}

bool SizeExpressions::EvaluateLate(size_t first, size_t last, std::span<const Ref> slots,
                                   const Numbers& numbers) const {
  for (size_t i = first; i < last; ++i) {
    const auto& [operation, left, right, is_late] = expressions_[i];
    PyObject* input = operation <= Operation::kRealInput ? slots[left].get() : nullptr;
    if (is_late &&
        !Apply(operation, numbers[left], numbers[right], input, numbers.values_.get()[i]))
      return false;
  }
  return true;
}

}  // namespace sotd::native
