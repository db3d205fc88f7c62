// Pooling and depthwise convolution. Images and weights are dense, with their channels last.

struct WindowAxis {
  long image, result, window, stride, padding;
};

struct WindowSizes {
  long batch, channels;
  WindowAxis y, x;

  long ImageElements() const { return batch * y.image * x.image * channels; }
};

// Calls `visit(result, count, for_each_tap)` for each vector of channels of each window.
// `for_each_tap(f)` calls `f(pixel, weight)` for the window's pixels that are not padding.
// All three are offsets.
template <typename Visitor>
INLINE void ForEachWindow(const WindowSizes sizes, Visitor visit) {
  const auto [batch, channels, y, x] = sizes;
  long result = 0;
  for (long n = 0; n < batch; ++n) {
    for (long row = 0; row < y.result; ++row) {
      const long top = row * y.stride - y.padding;
      const long first_row = Most(0, -top);
      const long rows = Least(y.window, y.image - top) - first_row;
      for (long column = 0; column < x.result; ++column, result += channels) {
        const long left = column * x.stride - x.padding;
        const long first_column = Most(0, -left);
        const long span = (Least(x.window, x.image - left) - first_column) * channels;
        const long corner =
            ((n * y.image + top + first_row) * x.image + left + first_column) * channels;
        const long first_weight = (first_row * x.window + first_column) * channels;
        for (long c = 0; c < channels; c += kLanes) {
          visit(result + c, channels - c, [&](auto tap) {
            for (long i = 0; i < rows; ++i) {
              const long pixel = corner + c + i * sizes.x.image * sizes.channels;
              const long weight = first_weight + c + i * sizes.x.window * sizes.channels;
              for (long j = 0; j < span; j += sizes.channels) tap(pixel + j, weight + j);
            }
          });
        }
      }
    }
  }
}

INLINE void AddTo(float* to, Vector x, long count) { Store(to, Load(to, count) + x, count); }

// As in Paddle, a NaN hides the pixels before it, and is hidden by those after it.
INLINE void MaxPool(const float* image, float* result, WindowSizes sizes) {
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    Vector most = Splat(-__FLT_MAX__);
    for_each_tap([&](long pixel, long) {
      const Vector x = Load(image + pixel, count);
      most = most > x ? most : x;
    });
    Store(result + at, most, count);
  });
}

// The first pixel that equals the maximum gets the gradient.
INLINE void MaxPoolGradient(const float* image, const float* result, const float* gradient,
                            float* image_gradient, WindowSizes sizes) {
  Fill(image_gradient, sizes.ImageElements(), Splat(0));
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    const Vector most = Load(result + at, count);
    Vector unclaimed = Load(gradient + at, count);
    for_each_tap([&](long pixel, long) {
      const Integers is_most = Load(image + pixel, count) == most;
      AddTo(image_gradient + pixel, is_most ? unclaimed : Splat(0), count);
      unclaimed = is_most ? Splat(0) : unclaimed;
    });
  });
}

INLINE void SumPool(const float* image, float* result, WindowSizes sizes) {
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    Vector sum = {};
    for_each_tap([&](long pixel, long) { sum += Load(image + pixel, count); });
    Store(result + at, sum, count);
  });
}

INLINE void SumPoolGradient(const float* gradient, float* image_gradient, WindowSizes sizes) {
  Fill(image_gradient, sizes.ImageElements(), Splat(0));
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    const Vector share = Load(gradient + at, count);
    for_each_tap([&](long pixel, long) { AddTo(image_gradient + pixel, share, count); });
  });
}

INLINE void Depthwise(const float* image, const float* weights, float* result, WindowSizes sizes) {
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    Vector sum = {};
    for_each_tap([&](long pixel, long weight) {
      sum = MultiplyAdd(Load(image + pixel, count), Load(weights + weight, count), sum);
    });
    Store(result + at, sum, count);
  });
}

INLINE void DepthwiseImageGradient(const float* gradient, const float* weights,
                                   float* image_gradient, WindowSizes sizes) {
  Fill(image_gradient, sizes.ImageElements(), Splat(0));
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    const Vector share = Load(gradient + at, count);
    for_each_tap([&](long pixel, long weight) {
      AddTo(image_gradient + pixel, share * Load(weights + weight, count), count);
    });
  });
}

INLINE void DepthwiseWeightGradient(const float* image, const float* gradient,
                                    float* weight_gradient, WindowSizes sizes) {
  Fill(weight_gradient, sizes.y.window * sizes.x.window * sizes.channels, Splat(0));
  ForEachWindow(sizes, [&](long at, long count, auto for_each_tap) {
    const Vector share = Load(gradient + at, count);
    for_each_tap([&](long pixel, long weight) {
      AddTo(weight_gradient + weight, share * Load(image + pixel, count), count);
    });
  });
}
