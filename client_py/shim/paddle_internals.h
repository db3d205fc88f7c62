#pragma once

// What libpaddle.so exports, but its wheel has no header for (or only one that needs Python's).
// A shim for another build than the tested one must pass a self-test; see sotd/_backends/shims.py.

#include <cstddef>
#include <memory>

#include "paddle/phi/api/include/tensor.h"

struct _object;

#pragma GCC visibility push(default)
namespace paddle::pybind {

bool PyCheckTensor(_object* object);
_object* ToPyObject(const Tensor& tensor, bool none_if_uninitialized);

}  // namespace paddle::pybind

namespace paddle_flags {

extern bool FLAGS_use_stride_kernel;

}  // namespace paddle_flags

namespace paddle::imperative {

enum class AmpLevel { O0 };

// What these two read is static, and local to the thread.
class AmpAttrs {
 public:
  AmpLevel GetAmpLevel() const;
};

class Tracer {
 public:
  bool HasGrad() const;
};

}  // namespace paddle::imperative

namespace egr {

class SavedTensorsHooks {
 public:
  static SavedTensorsHooks& GetInstance();

  std::shared_ptr<void> pack;
  std::shared_ptr<void> unpack;
  bool is_enabled;
};

}  // namespace egr
#pragma GCC visibility pop

namespace sotd::shim {

// The C++ tensor comes right after the Python object's reference count and type.
inline paddle::Tensor& TensorIn(void* object) {
  return *reinterpret_cast<paddle::Tensor*>(static_cast<void**>(object) + 2);
}

// The field that holds `stop_gradient`.
inline const void* StopGradientIn(const paddle::AbstractAutogradMeta& meta) {
  constexpr size_t kOffset = 56;
  return reinterpret_cast<const std::byte*>(&meta) + kOffset;
}

}  // namespace sotd::shim
