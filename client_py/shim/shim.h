#pragma once

// What the native module asks of the shim, the one library that links Paddle. The shim uses nothing
// of Python's, so one build serves every Python; it works with just one build of Paddle.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sotd::shim {

// A Python object that is a paddle.Tensor.
using TensorObject = void*;

// All that Paddle's C++ knows of a dense tensor's type, shape and place.
struct Layout {
  static constexpr int kMaxRank = 9;

  int dtype = 0;
  int place = 0;
  int device = 0;
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{};
  std::array<int64_t, kMaxRank> strides{};
};

// The backward of one call of a region. It is run, and destroyed, without the GIL.
class Backward {
 public:
  virtual ~Backward() = default;

  virtual std::shared_ptr<std::byte> Allocate(size_t bytes) const = 0;
  // All gradients are contiguous.
  virtual void Run(void* output_gradient, std::span<void* const> input_gradients) const = 0;
};

// Failures are std::exception.
class Shim {
 public:
  // The custom op that takes a list of the inputs that need gradients, and gives the staged output.
  static constexpr const char* kOpName = "sotd_region";

  virtual bool IsTensor(void* object) const = 0;
  // Both are false for a tensor that is not dense, or has no storage.
  virtual bool ReadLayout(TensorObject tensor, Layout& layout) const = 0;
  virtual bool HasLayout(TensorObject tensor, const Layout& layout) const = 0;
  // Appends the addresses of the fields that decide its layout and `stop_gradient`. Each stays
  // valid while those before it are unchanged. False if the tensor lacks one.
  virtual bool LocateMeta(TensorObject tensor, std::vector<const void*>& fields) const = 0;
  // False unless its elements are in the CPU's memory.
  virtual bool ReadData(TensorObject tensor, void*& data) const = 0;

  // Paddle's number for a dtype such as "float32".
  virtual int DtypeNamed(std::string_view name) const = 0;
  // A new reference to a contiguous tensor over `data`, or null with a Python error set.
  virtual TensorObject NewTensor(int dtype, std::span<const int64_t> shape,
                                 std::shared_ptr<std::byte> data, size_t bytes) const = 0;

  // Sets what this thread's next call of the op returns and records. The storage of the tensors in
  // `read_by_backward` is kept, and backward raises if one of them has been written in place.
  virtual void Stage(TensorObject output, std::span<const TensorObject> read_by_backward,
                     std::unique_ptr<Backward> backward) const = 0;

  // Draws from Paddle's CPU generator as its dropout does: a zero with `probability`, else one.
  virtual void DrawDropout(float probability, std::span<uint8_t> mask) const = 0;

  virtual bool HasSavedTensorHooks() const = 0;
  virtual bool UsesStrideKernels() const = 0;
  // On this thread.
  virtual bool RecordsGradients() const = 0;
  virtual bool MixesPrecision() const = 0;

 protected:
  ~Shim() = default;
};

// The shim exports a function of this type and name.
using Entry = const Shim*();
inline constexpr const char* kEntryName = "SotdShim";

}  // namespace sotd::shim
