#include "client_py/native/program/onednn/convolution.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "client_py/native/program/blocks.h"
#include "client_py/native/program/onednn/primitive.h"

namespace sotd::native {
namespace {

using onednn::Descriptor;
using onednn::Layout;

// Converts between the task's weights, or their gradient, and the layout that oneDNN asks for.
class Repacking final : public Executable {
 public:
  Repacking(std::unique_ptr<Executable> convolution, bool writes_weights, const Layout& given,
            const Layout& packed)
      : convolution_(std::move(convolution)),
        reorder_(writes_weights ? Descriptor::ForReorder(packed, given).Generate()
                                : Descriptor::ForReorder(given, packed).Generate()),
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
  std::unique_ptr<Executable> convolution_;
  std::unique_ptr<Executable> reorder_;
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

}  // namespace

std::unique_ptr<Executable> MakeExecutable(const Convolution& convolution) {
  CheckShapes(convolution);
  const Strided weights = WithGroupAxis(convolution.weights, convolution.groups);
  const Descriptor descriptor = Descriptor::For(convolution, Layout::Any(weights.shape));
  std::unique_ptr<Executable> executable = descriptor.Generate();
  const Layout given = Layout::Of(weights);
  const Layout packed = descriptor.LayoutOf(1);
  if (given == packed) return executable;
  const bool writes_weights = convolution.pass == Convolution::Pass::kWeightGradient;
  return std::make_unique<Repacking>(std::move(executable), writes_weights, given, packed);
}

}  // namespace sotd::native
