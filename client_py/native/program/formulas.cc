#include "client_py/native/program/formulas.h"

#include <algorithm>
#include <bit>

namespace sotd::native {

Formulas::Formulas(const Message& plan, size_t input_count) : conditions_(plan.Ints("conditions")) {
  for (const Message& formula : plan.Children("formulas")) {
    const auto operation = static_cast<Operation>(
        formula.Index("operation", static_cast<size_t>(Operation::kMaximum) + 1));
    const Number left = operation <= Operation::kRealInput
                            ? static_cast<Number>(formula.Index("left", input_count))
                            : formula.Int("left");
    formulas_.push_back({operation, left, formula.Int("right")});
  }
}

bool Formulas::Apply(Operation operation, int64_t left, int64_t right,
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
  }
  return false;
}

std::optional<Numbers> Formulas::Evaluate(std::span<PyObject* const> inputs) const {
  Numbers numbers;
  if (formulas_.empty()) return numbers;
  numbers.values_ = std::make_shared_for_overwrite<int64_t[]>(formulas_.size());
  int64_t* result = numbers.values_.get();
  for (const auto& [operation, left, right] : formulas_) {
    if (!Apply(operation, numbers[left], numbers[right], inputs, *result++)) return std::nullopt;
    ++numbers.count_;
  }
  if (std::ranges::any_of(conditions_, [&](Number number) { return numbers[number] < 0; })) {
    return std::nullopt;
  }
  return numbers;
}

}  // namespace sotd::native
