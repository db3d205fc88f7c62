#include "client_py/native/plan/input_spans.h"

#include <algorithm>

#include "client_py/native/plan/tensors.h"

namespace sotd::native {

InputSpans::InputSpans(const std::vector<Message>& spans, size_t input_count) {
  for (const Message& span : spans) {
    spans_.push_back({span.Index("input", input_count), span.Int("begin"), span.Int("end"),
                      span.Bool("is_written")});
  }
}

bool InputSpans::AreApart(std::span<PyObject* const> inputs, const Numbers& numbers) const {
  std::vector<Span> placed = spans_;
  for (Span& span : placed) {
    const auto address = reinterpret_cast<intptr_t>(DataOf(inputs[span.input]));
    span.begin = address + numbers[span.begin];
    span.end = address + numbers[span.end];
  }
  std::ranges::sort(placed, {}, &Span::begin);
  intptr_t end_of_any = 0;
  intptr_t end_of_written = 0;
  for (const Span& span : placed) {
    if (span.begin < (span.is_written ? end_of_any : end_of_written)) return false;
    end_of_any = std::max(end_of_any, span.end);
    if (span.is_written) end_of_written = span.end;
  }
  return true;
}

}  // namespace sotd::native
