#pragma once

// What the native module asks of the shim, the one library that links Paddle. The shim uses nothing
// of Python's, so one build serves every Python; it works with just one build of Paddle.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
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

// Of `offset + scale * x`, where x is standard normal, or else uniform from 0 to 1.
struct Distribution {
  bool is_normal;
  float offset;
  float scale;
};

// One run of an autograd node.
class BackwardCall {
 public:
  // What has become of a kept tensor since forward. Optimizers' writes leave no sign, unless
  // the node remembers the tensor's contents. They then count as a move.
  enum class Change : uint8_t { kNone, kWritten, kMoved };

  // Whether the gradients must be differentiable in turn.
  virtual bool CreatesGraph() const = 0;
  virtual Change ChangeOf(size_t kept) const = 0;
  // False if `paddle.grad` has no use for the gradient of that input.
  virtual bool IsWanted(size_t input) const = 0;
  // Whether a gradient has reached that output.
  virtual bool IsGiven(size_t output) const = 0;

  // For compiled code: contiguous gradients on the CPU. The first is null unless that of the node's
  // one output is dense, and of its size.
  virtual void* OutputGradient() = 0;
  virtual size_t GradientBytes(size_t input) const = 0;
  virtual void SetGradient(size_t input, std::shared_ptr<std::byte> data) = 0;

  // For Paddle's kernels. These need the GIL, and give new references: an unset tensor with the
  // history of an input or an output, and a kept tensor with none.
  virtual TensorObject NewSource(size_t input) const = 0;
  virtual TensorObject NewResult(size_t output) const = 0;
  virtual TensorObject NewKept(size_t kept) const = 0;
  // Likewise, a remembered tensor as forward saw it, history and all. A source has a node of its
  // own.
  virtual TensorObject NewOriginal(size_t kept, bool is_source) const = 0;
  virtual TensorObject NewOutputGradient(size_t output) const = 0;
  virtual void SetGradient(size_t input, TensorObject gradient) = 0;
  // Sets the gradients by running the nodes between tensors that stand for the outputs and inputs.
  virtual void Differentiate(std::span<const TensorObject> outputs,
                             std::span<const TensorObject> inputs) = 0;

 protected:
  ~BackwardCall() = default;
};

// The backward of one call of a region. It is run, and destroyed, without the GIL.
class Backward {
 public:
  virtual ~Backward() = default;

  // It may run again, after `retain_graph`.
  virtual void Run(BackwardCall& call) const = 0;
};

// The gradients that tensors hold. All of it needs the GIL.
class HeldGradients {
 public:
  // What a backward that reaches a tensor does.
  enum class Arrival : uint8_t { kPlaces, kAdds, kUnknown };

  // Unknown if the tensor is no leaf, or a hook would run.
  virtual Arrival ArrivalAt(TensorObject holder) const = 0;
  // Where it keeps its gradient, which twins share. Null if it has no autograd state.
  virtual const void* AddressOf(TensorObject holder) const = 0;

  // These are the kinds of v1.Region.GradientChange. A null `gradient` is nothing.
  virtual void Place(TensorObject holder, TensorObject gradient) const = 0;
  virtual void Zero(TensorObject holder) const = 0;
  virtual void Release(TensorObject holder) const = 0;
  virtual void PlaceZeros(TensorObject holder) const = 0;

  // Gives a function that puts the present gradient back, as it then is.
  virtual std::function<void()> Save(TensorObject holder) const = 0;

 protected:
  ~HeldGradients() = default;
};

using TensorObjects = std::span<const TensorObject>;

// The autograd graph behind tensors. All of it needs the GIL.
class Histories {
 public:
  // The arguments of `paddle.grad`. A seed may be null.
  struct Derivative {
    TensorObjects roots;
    TensorObjects seeds;
    TensorObjects targets;
    TensorObjects stops;
    bool creates_graph;
  };

  // For each of `ends`, whether the history of `start` passes through it.
  virtual std::vector<bool> Reaches(TensorObject start, TensorObjects ends) const = 0;
  // Whether no hook watches one of `targets`, and neither another of them nor one of `others` is
  // that tensor, or was computed from it.
  virtual bool AreApart(TensorObjects targets, TensorObjects others) const = 0;
  // As `paddle.grad`, but also inside a backward. New references, and null for an unused target.
  virtual std::vector<TensorObject> Differentiate(const Derivative& derivative) const = 0;
  // A new reference to a tensor with the same memory, whose node hands its gradient on.
  virtual TensorObject NewRelayed(TensorObject tensor) const = 0;

 protected:
  ~Histories() = default;
};

// Failures are std::exception.
class Shim {
 public:
  virtual bool IsTensor(void* object) const = 0;
  // Both are false for a tensor that is not dense, or has no storage.
  virtual bool ReadLayout(TensorObject tensor, Layout& layout) const = 0;
  virtual bool HasLayout(TensorObject tensor, const Layout& layout) const = 0;
  // Appends the addresses of the fields that decide its layout and `stop_gradient`. Each stays
  // valid while those before it are unchanged. False if it is not dense, or has no storage.
  virtual bool LocateMeta(TensorObject tensor, std::vector<const void*>& fields) const = 0;
  // The same for its name.
  virtual void LocateName(TensorObject tensor, std::vector<const void*>& fields) const = 0;
  // False if another tensor would follow a change of its shape, as one from `detach` does.
  virtual bool OwnsItsShape(TensorObject tensor) const = 0;
  // False unless its elements are in the CPU's memory. Those of a SelectedRows are its values.
  virtual bool ReadData(TensorObject tensor, void*& data) const = 0;
  // The row numbers of a SelectedRows, one for each row of its values. Otherwise null.
  virtual const int64_t* RowsOf(TensorObject tensor) const = 0;

  // Whether it has no autograd state yet, which even reading `stop_gradient` makes. Either way some
  // calls fail: `grad` and `clear_gradient` need the state, and the higher rule of a `concat` needs
  // its constant parts to lack it.
  virtual bool IsBare(TensorObject tensor) const = 0;
  virtual void SetBare(TensorObject tensor, bool is_bare) const = 0;

  // Paddle's number for a dtype such as "float32".
  virtual int DtypeNamed(std::string_view name) const = 0;
  // A new reference to a contiguous tensor over `data`, or null with a Python error set.
  virtual TensorObject NewTensor(int dtype, std::span<const int64_t> shape,
                                 std::shared_ptr<std::byte> data, size_t bytes) const = 0;

  // Likewise, with that shape and those strides, `offset` elements after the first of a dense
  // `base`.
  virtual TensorObject NewView(TensorObject base, const Layout& layout, int64_t offset) const = 0;

  // Puts a dense tensor on the CPU over other memory.
  virtual void Move(TensorObject tensor, std::span<const int64_t> strides,
                    std::shared_ptr<std::byte> data, size_t bytes) const = 0;

  // Makes `outputs` the results of an autograd node over `inputs`. The node holds `kept`, and frees
  // them and `backward` as Paddle frees saved tensors. It `remembers` their contents and history.
  virtual void Record(std::span<const TensorObject> inputs, std::span<const TensorObject> outputs,
                      std::span<const TensorObject> kept, bool remembers,
                      std::unique_ptr<Backward> backward) const = 0;
  // What `Record` was given for the tensor's node. Null if that is Paddle's, or has been freed.
  virtual Backward* BackwardOf(TensorObject output) const = 0;
  // Gives `output` a node that a backward has already freed.
  virtual void RecordSpent(TensorObject output) const = 0;
  // Passes the gradients of all through one node. If it has hooks, those that are absent are zeros.
  virtual void Tie(std::span<const TensorObject> results) const = 0;

  virtual const HeldGradients& gradients() const = 0;
  virtual const Histories& histories() const = 0;
  // Tells autograd that a dense tensor was written in place.
  virtual void BumpVersion(TensorObject tensor) const = 0;
  virtual int64_t VersionOf(TensorObject tensor) const = 0;

  // Draws from Paddle's CPU generator as its dropout does: a zero with `probability`, else one.
  virtual void DrawDropout(float probability, std::span<uint8_t> mask) const = 0;
  // Likewise, as its `uniform` and `gaussian` do.
  virtual void DrawFloats(Distribution distribution, std::span<float> floats) const = 0;

  virtual bool HasSavedTensorHooks() const = 0;
  // Turns those that are set off, or on again.
  virtual void EnableSavedTensorHooks(bool enables) const = 0;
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
