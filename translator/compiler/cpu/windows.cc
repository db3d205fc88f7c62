#include "translator/compiler/cpu/windows.h"

#include <algorithm>
#include <array>
#include <vector>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// How many taps at each end of a window never meet the image.
struct IdleTaps {
  int64_t before = 0;
  int64_t after = 0;
};

IdleTaps IdleTapsOf(const Window& window, int side, const Size& image, const Size& result) {
  if (!image.is_constant() || !result.is_constant()) return {};
  const int64_t dilation = window.dilations[side];
  const int64_t padding = window.padding_before[side];
  const int64_t last_start = (result.hint() - 1) * window.strides[side] - padding;
  const int64_t first_end = (window.size[side] - 1) * dilation - padding;
  const auto taps_in = [&](int64_t pixels) {
    return DivideRoundingUp(std::max<int64_t>(pixels, 0), dilation);
  };
  const IdleTaps idle = {taps_in(-last_start), taps_in(first_end + 1 - image.hint())};
  // Kernels count on a padding that is less than the span of the window, and not negative.
  const int64_t span = (window.size[side] - idle.before - idle.after - 1) * dilation + 1;
  const auto [least, most] = std::minmax(
      {padding - idle.before * dilation, window.padding_after[side] - idle.after * dilation});
  return least >= 0 && most < span ? idle : IdleTaps{};
}

Term BetweenZeros(Term x, int64_t axis, const IdleTaps& idle) {
  std::vector<Term> parts = {x};
  if (idle.before > 0) parts.insert(parts.begin(), ZerosAlong(x, axis, idle.before));
  if (idle.after > 0) parts.push_back(ZerosAlong(x, axis, idle.after));
  return parts.size() == 1 ? x : Concat(parts, axis);
}

Term TurnedRound(Term weights) { return Flip(Flip(Transpose(weights, {1, 0, 2, 3}), 2), 3); }

}  // namespace

Term WithoutIdleTaps(ConvolutionCall call, absl::FunctionRef<Term(const ConvolutionCall&)> build) {
  const bool makes_weights = call.primitive == Primitive::kConvolutionWeightGradient;
  const auto [image, weights, result] =
      AssignRoles(call.primitive, call.first.shape(), call.second.shape(), call.shape);
  Window& window = call.window;
  std::array<IdleTaps, 2> idle;
  for (int side = 0; side < 2; ++side) {
    const auto [before, after] = idle[side] =
        IdleTapsOf(window, side, image[2 + side], result[2 + side]);
    if (before + after == 0) continue;
    window.size[side] -= before + after;
    window.padding_before[side] -= before * window.dilations[side];
    window.padding_after[side] -= after * window.dilations[side];
    if (makes_weights) {
      call.shape[2 + side] = window.size[side];
    } else {
      call.second = Slice(call.second, 2 + side, before, window.size[side]);
    }
  }
  const Term y = build(call);
  return makes_weights ? BetweenZeros(BetweenZeros(y, 2, idle[0]), 3, idle[1]) : y;
}

ConvolutionCall WithLanesInUse(ConvolutionCall call) {
  Window& window = call.window;
  if (call.primitive != Primitive::kConvolution || window.groups != 1 ||
      window.strides != Dims{1, 1} || window.dilations != Dims{1, 1} ||
      Typical(call.shape[1]) > kFewChannels || Typical(call.first.shape()[1]) <= 2 * kFewChannels) {
    return call;
  }
  for (Dims* padding : {&window.padding_before, &window.padding_after}) {
    for (int side = 0; side < 2; ++side)
      (*padding)[side] = window.size[side] - 1 - (*padding)[side];
  }
  call.primitive = Primitive::kConvolutionImageGradient;
  call.second = TurnedRound(call.second);
  return call;
}

}  // namespace sotd::compiler
