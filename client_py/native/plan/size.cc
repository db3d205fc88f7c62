#include "client_py/native/plan/size.h"

#include <limits>

#include "client_py/native/plan/leaf_call.h"

namespace sotd::native {
namespace {

int64_t FloorQuotient(int64_t a, int64_t b) {
  if (b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min())) {
    Raise(PyExc_ArithmeticError, "a size has no quotient");
  }
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace

Size::Size(const Message& size, size_t slot_count) {
  for (const Message& term : size.Children("terms")) {
    terms_.push_back({term.Int("coefficient"), term.Indexes("symbols", slot_count), {}});
    for (const Message& quotient : term.Children("quotients")) {
      terms_.back().quotients.emplace_back(quotient.Child("dividend"), slot_count);
      terms_.back().quotients.emplace_back(quotient.Child("divisor"), slot_count);
    }
  }
}

int64_t Size::Evaluate(std::span<const Ref> slots) const {
  int64_t sum = 0;
  bool overflows = false;
  for (const Term& term : terms_) {
    int64_t product = term.coefficient;
    for (const size_t slot : term.slots) {
      overflows |= __builtin_mul_overflow(product, AsInt(SlotAt(slots, slot)), &product);
    }
    for (size_t i = 0; i < term.quotients.size(); i += 2) {
      const int64_t quotient =
          FloorQuotient(term.quotients[i].Evaluate(slots), term.quotients[i + 1].Evaluate(slots));
      overflows |= __builtin_mul_overflow(product, quotient, &product);
    }
    overflows |= __builtin_add_overflow(sum, product, &sum);
  }
  if (overflows) Raise(PyExc_ArithmeticError, "a size needs more than 64 bits");
  return sum;
}

}  // namespace sotd::native
