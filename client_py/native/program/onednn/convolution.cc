#include "client_py/native/program/onednn/convolution.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "client_py/native/program/blocks.h"
#include "client_py/native/program/onednn/depthwise_gradient.h"
#include "client_py/native/program/onednn/primitive.h"
#include "client_py/native/program/onednn/unfolded_convolution.h"

namespace sotd::native {
namespace {

using onednn::Choice;
using onednn::Layout;

// Runs a convolution whose weights, or their gradient, are laid out otherwise than the task's.
class Repacking final : public Routine {
 public:
  Repacking(std::unique_ptr<Routine> convolution, bool writes_weights, const Layout& given,
            const Layout& packed)
      : convolution_(std::move(convolution)),
        reorder_(writes_weights ? Choice::ForReorder(packed, given).Generate()
                                : Choice::ForReorder(given, packed).Generate()),
        writes_weights_(writes_weights),
        packed_bytes_(Aligned(packed.Bytes())) {}

  void Run(void* const* operands, std::byte* workspace) const override {
    std::byte* const packed = workspace;
    std::byte* const rest = workspace + packed_bytes_;
    if (!writes_weights_) reorder_->RunOn({operands[1], packed}, rest);
    convolution_->RunOn({operands[0], packed, operands[2]}, rest);
    if (writes_weights_) reorder_->RunOn({packed, operands[1]}, rest);
  }

  size_t WorkspaceBytes() const override {
    return packed_bytes_ + std::max(convolution_->WorkspaceBytes(), reorder_->WorkspaceBytes());
  }
  std::string Method() const override { return convolution_->Method() + ", repacked"; }

 private:
  std::unique_ptr<Routine> convolution_;
  std::unique_ptr<Routine> reorder_;
  bool writes_weights_;
  size_t packed_bytes_;
};

void CheckShapes(const Convolution& c) {
  const Extents& weights = c.weights.shape;
  bool fits = c.input.size() == 4 && weights.size() == 4 && c.output.size() == 4 && c.groups > 0 &&
              c.input[0] == c.output[0] && c.input[1] == weights[1] * c.groups &&
              c.output[1] == weights[0] && weights[0] % c.groups == 0;
  for (size_t axis = 0; fits && axis < 2; ++axis) {
    const int64_t padded = c.input[2 + axis] + c.padding_before[axis] + c.padding_after[axis];
    const int64_t window = (weights[2 + axis] - 1) * c.dilations[axis] + 1;
    fits = c.strides[axis] > 0 && c.dilations[axis] > 0 && padded >= window &&
           c.output[2 + axis] == (padded - window) / c.strides[axis] + 1;
  }
  if (!fits) throw std::runtime_error("the shapes of a convolution do not fit");
}

// oneDNN gives the groups an axis of their own.
Strided WithGroupAxis(Strided weights, int64_t groups) {
  if (groups == 1) return weights;
  weights.shape[0] /= groups;
  weights.strides.insert(weights.strides.begin(), weights.shape[0] * weights.strides[0]);
  weights.shape.insert(weights.shape.begin(), groups);
  return weights;
}

Strided InOihwOrder(const Extents& shape) {
  return {shape, {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}};
}

// Packing costs as much as the weights are large, and unfolding as much as the windows are; the
// ratio of the two is that of filters to pixels. The factors are measured.
bool PrefersUnfolding(const Convolution& c) {
  if (c.groups != 1) return false;
  // oneDNN's vectors run along the channels that it writes, and a picture has only three.
  constexpr int64_t kFewChannels = 4;
  constexpr int64_t kMostWindowElements = int64_t{16} << 20;
  if (c.pass == Convolution::Pass::kInputGradient && c.input[1] <= kFewChannels) {
    return c.OutputPixels() * c.Taps() * c.input[1] <= kMostWindowElements;
  }
  return c.OutputPixels() <= c.output[1] * (c.Taps() == 1 ? 8 : 2);
}

// `routine` takes the weights laid out as `expected`.
std::unique_ptr<Routine> Adapted(std::unique_ptr<Routine> routine, const Convolution& c,
                                 const Layout& expected) {
  const Layout given = Layout::Of(WithGroupAxis(c.weights, c.groups));
  if (given == expected) return routine;
  return std::make_unique<Repacking>(std::move(routine),
                                     c.pass == Convolution::Pass::kWeightGradient, given, expected);
}

}  // namespace

std::unique_ptr<Routine> MakeRoutine(const Convolution& convolution) {
  CheckShapes(convolution);
  const Strided plain = WithGroupAxis(InOihwOrder(convolution.weights.shape), convolution.groups);
  if (!PrefersUnfolding(convolution)) {
    const Choice choice = Choice::For(convolution, Layout::Any(plain.shape));
    const std::string name = choice.Implementation();
    if (!name.starts_with("jit_dw")) {
      if (auto loops = MakeDepthwiseWeightGradient(convolution)) return loops;
    }
    if (!name.empty() && !name.starts_with("ref")) {
      return Adapted(choice.Generate(), convolution, choice.LayoutOf(1));
    }
  }
  return Adapted(MakeUnfolded(convolution), convolution, Layout::Of(plain));
}

}  // namespace sotd::native
