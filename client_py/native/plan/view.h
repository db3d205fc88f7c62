#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/program/size_expressions.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.View.
class View {
 public:
  View(const Message& view, size_t slot_count);

  void Run(std::span<Ref> slots, const Numbers& numbers) const;

 private:
  size_t slot_;
  size_t base_;
  Number offset_;
  std::vector<Number> shape_;
  std::vector<Number> strides_;
};

}  // namespace sotd::native
