// Depthwise convolution. Images and weights are dense, with their channels last.

struct DepthwiseSteps {
  long line, pixel, tap;
};

// `kPixels` neighbours in a line of the result. Each pixel of the image is loaded once for them all.
// Only the first and the last `kTaps - 1` of its columns may lie outside `columns`.
template <long kTaps, long kStride, long kPixels>
INLINE void ConvolveNeighbours(const float* image, const float* weights, float* result, long lines,
                               Range columns, DepthwiseSteps steps) {
  constexpr long kColumns = (kPixels - 1) * kStride + kTaps;
  Vector sums[kPixels] = {};
  for (long i = 0; i < lines; ++i, image += steps.line) {
    Vector taps[kTaps];
#pragma GCC unroll 8
    for (long t = 0; t < kTaps; ++t, weights += steps.tap) taps[t] = Load(weights, kLanes);
    const float* from = image;
#pragma GCC unroll 32
    for (long j = 0; j < kColumns; ++j, from += steps.pixel) {
      if (j < kTaps - 1 && j < columns.begin) continue;
      if (j > kColumns - kTaps && j >= columns.end) break;
      const Vector x = Load(from, kLanes);
      asm("" : "+r"(from));  // Or each column would get an address of its own, on the stack.
#pragma GCC unroll 8
      for (long t = 0; t < kTaps; ++t) {
        const long p = (j - t) / kStride;
        if (j >= t && (j - t) % kStride == 0 && p < kPixels)
          sums[p] = MultiplyAdd(x, taps[t], sums[p]);
      }
    }
  }
#pragma GCC unroll 8
  for (long p = 0; p < kPixels; ++p, result += steps.pixel) Store(result, sums[p], kLanes);
}

// The window has `kTaps` in each row, and less padding than that on either side. The routines have
// the usual instances.
template <long kTaps, long kStride, long kPixels>
[[gnu::noipa]] void DepthwiseByLines(const float* image, const float* weights, float* result,
                                     const WindowSizes& sizes, long direction,
                                     const Epilogue& epilogue) {
  const auto [batch, channels, y, x, chunk] = sizes;
  const DepthwiseSteps steps = {x.image * channels, channels, direction * channels};
  if (direction < 0) weights += (y.window * kTaps - 1) * channels;
  for (auto [index, end] = chunk.Of(batch * y.result); index < end; ++index) {
    const long top = index % y.result * y.stride - y.padding, skipped = Most(0, -top);
    const long lines = Least(y.window, y.image - top) - skipped;
    const float* const from = image + (index / y.result * y.image + top + skipped) * steps.line;
    const float* const taps = weights + skipped * kTaps * steps.tap;
    // The last neighbours, and the last vector, are moved back to end at the edge.
    for (long next = 0; next < x.result; next += kPixels) {
      const long column = Least(next, x.result - kPixels), left = column * kStride - x.padding;
      float* const to = result + (index * x.result + column) * channels;
      for (long next_c = 0; next_c < channels; next_c += kLanes) {
        const long c = Least(next_c, channels - kLanes);
        ConvolveNeighbours<kTaps, kStride, kPixels>(from + left * channels + c, taps + c, to + c,
                                                    lines, {-left, x.image - left}, steps);
      }
    }
    epilogue({index * x.result, (index + 1) * x.result}, {0, channels});
  }
}

INLINE void DepthwiseImageGradient(const float* gradient, const float* weights,
                                   float* image_gradient, WindowSizes sizes) {
  SumOverWindows(image_gradient, sizes, /*joins=*/false, [&](long at, long weight, long count) {
    return Load(gradient + at, count) * Load(weights + weight, count);
  });
}

// With one channel and stride 1, the gradient of a tap is a dot product for each line.
INLINE void WeightGradientOfPlanes(const float* image, const float* gradient,
                                   float* weight_gradient, WindowSizes sizes) {
  const auto [batch, channels, y, x, chunk] = sizes;
  for (auto [tap, end] = chunk.Of(y.window * x.window); tap < end; ++tap) {
    const long left = tap % x.window * x.dilation - x.padding, first = Most(0, -left);
    const long count = Least(x.result, x.image - left) - first;
    double total = 0;
    for (long line = 0; line < batch * y.result; ++line) {
      const long row = line % y.result * y.stride - y.padding + tap / x.window * y.dilation;
      if (row < 0 || row >= y.image) continue;
      total += DotOfRows(image + (line / y.result * y.image + row) * x.image + left + first, 1,
                         gradient + line * x.result + first, 1, count);
    }
    weight_gradient[tap] = total;
  }
}

// Sums `kTaps` taps of one row of the window at a time, in registers. Takes any dilation.
template <long kTaps>
INLINE void DepthwiseWeightGradient(const float* image, const float* gradient,
                                    float* weight_gradient, WindowSizes sizes) {
  const auto [batch, channels, y, x, chunk] = sizes;
  const auto [begin, end] = chunk.Of(channels, kLanes);
  for (long tap = 0; tap < y.window * x.window; ++tap) {
    Fill(weight_gradient + tap * channels + begin, end - begin, Splat(0));
  }
  for (long n = 0; n < batch; ++n) {
    for (long c = begin; c < end; c += kLanes) {
      const long count = channels - c;
      for (long i = 0; i < y.window; ++i) {
        for (long first = 0; first < x.window; first += kTaps) {
          Vector sums[kTaps] = {};
          for (long row = 0; row < y.result; ++row) {
            const long top = row * y.stride - y.padding + i * y.dilation;
            if (top < 0 || top >= y.image) continue;
            const float* pixels = image + (n * y.image + top) * x.image * channels + c;
            const float* factors = gradient + (n * y.result + row) * x.result * channels + c;
            for (long column = 0; column < x.result; ++column) {
              const Vector factor = Load(factors + column * channels, count);
#pragma GCC unroll 8
              for (long j = 0; j < kTaps; ++j) {
                const long left = column * x.stride - x.padding + (first + j) * x.dilation;
                if (left < 0 || left >= x.image) continue;
                sums[j] = MultiplyAdd(factor, Load(pixels + left * channels, count), sums[j]);
              }
            }
          }
#pragma GCC unroll 8
          for (long j = 0; j < kTaps; ++j) {
            if (first + j >= x.window) continue;
            float* total = weight_gradient + (i * x.window + first + j) * channels + c;
            Store(total, Load(total, count) + sums[j], count);
          }
        }
      }
    }
  }
}
