#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/program/size_expressions.h"
#include "client_py/native/python.h"

namespace sotd::native {

// The v1.InputSpan messages of a plan. Needs the GIL.
class InputSpans {
 public:
  InputSpans(const std::vector<Message>& spans, size_t input_count);

  // Whether no input that a region writes shares memory with another.
  bool AreApart(std::span<PyObject* const> inputs, const Numbers& numbers) const;

 private:
  struct Span {
    size_t input;
    Number begin;
    Number end;
    bool is_written;
  };

  std::vector<Span> spans_;
};

}  // namespace sotd::native
