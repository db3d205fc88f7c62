#pragma once

// The oneDNN that Paddle has loaded, through its C interface. Failures are std::runtime_error.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "client_py/native/program/executable.h"

struct dnnl_memory_desc;
struct dnnl_primitive_desc;

namespace sotd::native {
struct Convolution;
struct MatrixProduct;
}  // namespace sotd::native

namespace sotd::native::onednn {

// Without oneDNN's headers, this folder is left out of the build, and nothing in it may be called.
inline constexpr bool kIsBuilt = SOTD_WITH_ONEDNN;

// False until Paddle is imported, and for a Paddle without oneDNN 3.
bool IsAvailable();

// The layout of a float32 array.
class Layout {
 public:
  static Layout Of(const Strided& array);
  // Lets a primitive choose.
  static Layout Any(const Extents& shape);
  static Layout CopyOf(const dnnl_memory_desc* description);

  const dnnl_memory_desc* get() const { return description_.get(); }
  size_t Bytes() const;
  friend bool operator==(const Layout& a, const Layout& b);

 private:
  explicit Layout(dnnl_memory_desc* description);

  std::shared_ptr<dnnl_memory_desc> description_;
};

// A computation for which oneDNN has chosen an implementation, but not yet generated code.
class Descriptor {
 public:
  // The operands are those of the problem's Executable.
  static Descriptor For(const MatrixProduct& product);
  static Descriptor For(const Convolution& convolution, const Layout& weights);
  // The operands are the source and the destination.
  static Descriptor ForReorder(const Layout& from, const Layout& to);

  Layout LayoutOf(size_t operand) const;
  // Throws if oneDNN has no implementation.
  std::unique_ptr<Executable> Generate() const;

 private:
  Descriptor(dnnl_primitive_desc* description, std::vector<int> roles);

  std::string Implementation() const;

  std::shared_ptr<dnnl_primitive_desc> description_;
  std::vector<int> roles_;  // The DNNL_ARG_* of each operand.
};

}  // namespace sotd::native::onednn
