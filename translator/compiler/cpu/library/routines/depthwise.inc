// Depthwise convolution. Images and weights are dense, with their channels last.

// For any window, and for lines that are too short for DepthwiseByLines. If the `direction` is -1,
// the weights are taken from the last tap back, as the image's gradient needs them.
[[gnu::noipa]] void DepthwiseByPixels(const float* image, const float* weights,
                                      float* result, const WindowSizes& sizes,
                                      long direction, const Epilogue& epilogue) {
  const long last_tap = (sizes.y.window * sizes.x.window - 1) * sizes.channels;
  const auto convolve = [&](bool joins, auto factors) __attribute__((always_inline)) {
    ForEachWindow(sizes, joins, [&](long at, long count, auto for_each_tap) {
      Vector sum = {};
      for_each_tap([&](long pixel, long weight) {
        sum = MultiplyAdd(Load(image + pixel, count), factors(weight, count), sum);
      });
      Store(result + at, sum, count);
    });
  };
  if (sizes.channels == 1) {
    const float* const taps = weights + (direction > 0 ? 0 : last_tap);
    convolve(/*joins=*/true, [&](long weight, long) { return LoadOne(taps + direction * weight); });
  } else {
    convolve(/*joins=*/false, [&](long weight, long count) {
      const float* const taps = weights + (direction > 0 ? 0 : last_tap + 2 * (sizes.channels - count));
      return Load(taps + direction * weight, count);
    });
  }
  const auto [first, last] = sizes.chunk.Of(sizes.batch * sizes.y.result);
  epilogue({first * sizes.x.result, last * sizes.x.result}, {0, sizes.channels});
}
