#pragma once

#include <string>
#include <string_view>

namespace sotd::native {

// A library loaded from memory, so that it needs no folder from which programs may be run.
// Failures are std::runtime_error.
class SharedObject {
 public:
  explicit SharedObject(std::string_view bytes);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  void* Find(const std::string& symbol) const;

 private:
  void* handle_;
};

}  // namespace sotd::native
