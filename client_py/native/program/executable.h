#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sotd::native {

using Extents = std::vector<int64_t>;

// The shape of a float32 array, and its strides in elements.
struct Strided {
  Extents shape;
  Extents strides;

  friend auto operator<=>(const Strided&, const Strided&) = default;
};

// Native code for one task, made for fixed shapes. Any number of threads may run it at once, each
// with a workspace of its own. Making or running one touches no Python object, and its failures are
// std::runtime_error.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual void Run(void* const* operands, std::byte* workspace) const = 0;
  void RunOn(const std::array<void*, 3>& operands, std::byte* workspace) const {
    Run(operands.data(), workspace);
  }
  // A multiple of kAlignment.
  virtual size_t WorkspaceBytes() const = 0;
  // How it works, for profiles.
  virtual std::string Method() const = 0;
};

}  // namespace sotd::native
