#pragma once

// The sizes and scalars that differ from one call of a plan to the next. See v1.SizeExpression.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "client_py/native/message.h"

namespace sotd::native {

// A constant, or the name of a size expression.
using Number = int64_t;
inline constexpr Number kFirstExpression = int64_t{1} << 62;

// What a plan's numbers stand for in one call. Cheap to copy, and needs no GIL.
class Numbers {
 public:
  int64_t operator[](Number number) const {
    if (number < kFirstExpression) return number;
    const size_t index = number - kFirstExpression;
    if (index >= count_)
      throw std::runtime_error("a number names a size expression that has no value");
    return values_[static_cast<ptrdiff_t>(index)];
  }

  std::vector<int64_t> operator[](std::vector<Number> numbers) const {
    for (Number& number : numbers) number = (*this)[number];
    return numbers;
  }

  size_t size() const { return count_; }  // Of the expressions.

 private:
  friend class SizeExpressions;

  std::shared_ptr<int64_t[]> values_;
  size_t count_ = 0;
};

// The size expressions and conditions of a v1.Plan. Needs the GIL.
class SizeExpressions {
 public:
  SizeExpressions(const Message& plan, size_t input_count, size_t slot_count);

  // Nothing if the plan does not serve these inputs.
  // Those that need learned sizes are left at zero.
  std::optional<Numbers> Evaluate(std::span<PyObject* const> inputs) const;
  // Works out those among a range, in `numbers` and all its copies. False if one has no value.
  bool EvaluateLate(size_t first, size_t last, std::span<const Ref> slots,
                    const Numbers& numbers) const;
  size_t size() const { return expressions_.size(); }

 private:
  enum class Operation : uint8_t {
    kIntegerInput,
    kRealInput,
    kAdd,
    kMultiply,
    kFloorDivide,
    kMaximum,
    kIsAtMost,
  };
  struct SizeExpression {
    Operation operation;
    Number left;
    Number right;
    bool is_late;  // It needs a learned size.
  };

  // False if the result is no int64. Only the operations that read a slot get `input`.
  static bool Apply(Operation operation, int64_t left, int64_t right, PyObject* input,
                    int64_t& result);

  std::vector<SizeExpression> expressions_;
  std::vector<Number> conditions_;
};

}  // namespace sotd::native
