#include "client_py/native/program/size_expressions.h"

#include <algorithm>
#include <bit>

namespace sotd::native {

SizeExpressions::SizeExpressions(const Message& plan, size_t input_count)
    : conditions_(plan.Ints("conditions")) {
  for (const Message& expression : plan.Children("size_expressions")) {
    const auto operation = static_cast<Operation>(
        expression.Index("operation", static_cast<size_t>(Operation::kIsAtMost) + 1));
    const Number left = operation <= Operation::kRealInput
                            ? static_cast<Number>(expression.Index("left", input_count))
                            : expression.Int("left");
    expressions_.push_back({operation, left, expression.Int("right")});
  }
}

bool SizeExpressions::Apply(Operation operation, int64_t left, int64_t right,
                            std::span<PyObject* const> inputs, int64_t& result) {
  switch (operation) {
    case Operation::kIntegerInput: {
      if (!PyLong_Check(inputs[left])) return false;
      int overflow = 0;
      result = PyLong_AsLongLongAndOverflow(inputs[left], &overflow);
      return overflow == 0;
    }
    case Operation::kRealInput:
      if (!PyFloat_Check(inputs[left])) return false;
      result = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(inputs[left]));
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
  for (const auto& [operation, left, right] : expressions_) {
    if (!Apply(operation, numbers[left], numbers[right], inputs, *result++)) return std::nullopt;
    ++numbers.count_;
  }
  if (std::ranges::any_of(conditions_, [&](Number number) { return numbers[number] < 0; })) {
    return std::nullopt;
  }
  return numbers;
}

}  // namespace sotd::native
