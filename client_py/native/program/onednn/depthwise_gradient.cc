#include "client_py/native/program/onednn/depthwise_gradient.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "client_py/vector_units.h"

namespace sotd::native {
namespace {

constexpr int64_t kLanes = 16;
constexpr int64_t kSums = 4;  // Independent ones, to hide the latency of an addition.

// The outputs along `axis` for which `tap` falls inside the input.
std::pair<int64_t, int64_t> OutputsReached(const Convolution& c, int axis, int64_t tap) {
  const int64_t shift = c.padding_before[axis] - tap * c.dilations[axis];
  const auto first_from = [&](int64_t position) {
    const int64_t first =
        (std::max<int64_t>(position + shift, 0) + c.strides[axis] - 1) / c.strides[axis];
    return std::min(first, c.output[2 + axis]);
  };
  return {first_from(0), first_from(c.input[2 + axis])};
}

// Fills the gradient of one tap. The last vector of channels overlaps the one before it.
SOTD_FOR_EACH_VECTOR_UNIT
void SumOverPixels(const Convolution& c, Pair tap, const float* input, const float* output,
                   float* weights) {
  using Vector = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));
  const int64_t channels = c.input[1];
  const auto [top, bottom] = OutputsReached(c, 0, tap[0]);
  const auto [left, right] = OutputsReached(c, 1, tap[1]);
  const int64_t first_x = left * c.strides[1] + tap[1] * c.dilations[1] - c.padding_before[1];

  for (int64_t block = 0; block < channels; block += kSums * kLanes) {
    std::array<int64_t, kSums> starts{};
    for (int64_t i = 0; i < kSums; ++i) starts[i] = std::min(block + i * kLanes, channels - kLanes);
    Vector sums[kSums] = {};
    for (int64_t image = 0; image < c.input[0]; ++image) {
      for (int64_t row = top; row < bottom; ++row) {
        const int64_t y = row * c.strides[0] + tap[0] * c.dilations[0] - c.padding_before[0];
        const float* in = input + ((image * c.input[2] + y) * c.input[3] + first_x) * channels;
        const float* out = output + ((image * c.output[2] + row) * c.output[3] + left) * channels;
        for (int64_t column = left; column < right; ++column) {
#pragma GCC unroll 4
          for (int64_t i = 0; i < kSums; ++i) {
            sums[i] += *reinterpret_cast<const Vector*>(in + starts[i]) *
                       *reinterpret_cast<const Vector*>(out + starts[i]);
          }
          in += c.strides[1] * channels;
          out += channels;
        }
      }
    }
    std::array<float, kSums * kLanes> totals{};
    for (int64_t i = 0; i < kSums; ++i) {
      *reinterpret_cast<Vector*>(&totals[starts[i] - starts[0]]) = sums[i];
    }
    const int64_t stride = c.weights.strides[0];
    for (int64_t channel = starts[0]; channel < starts.back() + kLanes; ++channel) {
      weights[channel * stride] = totals[channel - starts[0]];
    }
  }
}

class DepthwiseWeightGradient final : public Routine {
 public:
  explicit DepthwiseWeightGradient(Convolution convolution)
      : convolution_(std::move(convolution)) {}

  void Run(void* const* operands, std::byte* /*workspace*/) const override {
    const auto& [shape, strides] = convolution_.weights;
    for (int64_t y = 0; y < shape[2]; ++y) {
      for (int64_t x = 0; x < shape[3]; ++x) {
        SumOverPixels(convolution_, {y, x}, static_cast<const float*>(operands[0]),
                      static_cast<const float*>(operands[2]),
                      static_cast<float*>(operands[1]) + y * strides[2] + x * strides[3]);
      }
    }
  }

  size_t WorkspaceBytes() const override { return 0; }
  std::string Method() const override { return "depthwise loops"; }

 private:
  Convolution convolution_;
};

}  // namespace

std::unique_ptr<Routine> MakeDepthwiseWeightGradient(const Convolution& convolution) {
  const int64_t groups = convolution.groups;
  if (convolution.pass != Convolution::Pass::kWeightGradient || groups < kLanes ||
      convolution.input[1] != groups || convolution.output[1] != groups) {
    return nullptr;
  }
  return std::make_unique<DepthwiseWeightGradient>(convolution);
}

}  // namespace sotd::native
