#pragma once

#include <cstdint>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// The repeated numbers of a protobuf message. A model's guards have tens of thousands, so they are
// read from the message's bytes and never become Python objects.
class Columns {
 public:
  // Each field of `message` must be repeated: packed numbers, or messages.
  explicit Columns(PyObject* message);

  std::vector<uint32_t> Named(const char* name) const;

 private:
  Ref fields_by_name_;
  Ref bytes_;
};

}  // namespace sotd::native
