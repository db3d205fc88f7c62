// Sliding windows, and pooling. Images are dense, with their channels last.

struct WindowAxis {
  long image, result, window, stride, padding;
  long dilation;  // It must be 1, unless a routine says otherwise.
};

struct WindowSizes {
  long batch, channels;
  WindowAxis y, x;
  Chunk chunk;
};

// Calls `visit(result, count, for_each_tap)` for each vector of channels of each window.
// `for_each_tap(f)` calls `f(pixel, weight)` for the window's pixels that are not padding.
// All three are offsets.
//
// With stride 1, the windows of a line that meet no padding lie as their results do. If it `joins`
// them, a vector runs on from each to the next, and `weight` is that of the first channel.
template <typename Visitor>
INLINE void ForEachWindow(const WindowSizes sizes, bool joins, Visitor visit) {
  const auto [batch, channels, y, x, chunk] = sizes;
  const auto [first_line, last_line] = chunk.Of(batch * y.result);
  long result = first_line * x.result * channels;
  for (long line = first_line; line < last_line; ++line) {
    const long n = line / y.result, row = line % y.result;
    const long top = row * y.stride - y.padding;
    const long first_row = Most(0, -top);
    const long rows = Least(y.window, y.image - top) - first_row;
    for (long column = 0, joined; column < x.result; column += joined, result += joined * channels) {
      const long left = column * x.stride - x.padding;
      const long inside = Least(x.image - x.window - left + 1, x.result - column);
      joined = joins && x.stride == 1 && left >= 0 ? Most(inside, 1) : 1;
      const long first_column = Most(0, -left);
      const long span = (Least(x.window, x.image - left) - first_column) * channels;
      const long corner =
          ((n * y.image + top + first_row) * x.image + left + first_column) * channels;
      const long first_weight = (first_row * x.window + first_column) * channels;
      for (long c = 0; c < joined * channels; c += kLanes) {
        visit(result + c, joined * channels - c, [&](auto tap) {
          for (long i = 0; i < rows; ++i) {
            const long pixel = corner + c + i * sizes.x.image * sizes.channels;
            const long weight = first_weight + (joins ? 0 : c) + i * sizes.x.window * sizes.channels;
            for (long j = 0; j < span; j += sizes.channels) tap(pixel + j, weight + j);
          }
        });
      }
    }
  }
}

// The windows that cover a position of the image, from the last one back.
struct Covering {
  long last_window, first_tap, count;
};

INLINE Covering CoveringOf(long position, WindowAxis axis) {
  const long last = Least((position + axis.padding) / axis.stride, axis.result - 1);
  const long tap = position + axis.padding - last * axis.stride;
  return {last, tap, Least((axis.window - tap + axis.stride - 1) / axis.stride, last + 1)};
}

// Sets each vector of the image's channels to the sum of `term(result, weight, count)` over the
// windows that cover it. It `joins` pixels as ForEachWindow does windows.
template <typename Term>
INLINE void SumOverWindows(float* image, const WindowSizes sizes, bool joins, Term term) {
  const auto [batch, channels, y, x, chunk] = sizes;
  const auto [first_line, last_line] = chunk.Of(batch * y.image);
  image += first_line * x.image * channels;
  for (long line = first_line; line < last_line; ++line) {
    const long n = line / y.image, row = line % y.image;
    const Covering down = CoveringOf(row, y);
    for (long column = 0, joined; column < x.image; column += joined, image += joined * channels) {
      const Covering across = CoveringOf(column, x);
      const bool is_inside = joins && x.stride == 1 && across.count == x.window;
      joined = is_inside ? Least(x.result - across.last_window, x.image - column) : 1;
      const long corner = (n * y.result + down.last_window) * x.result + across.last_window;
      const long first_weight = down.first_tap * x.window + across.first_tap;
      for (long c = 0; c < joined * channels; c += kLanes) {
        const long count = joined * channels - c;
        Vector sum = {};
        for (long i = 0; i < down.count; ++i) {
          for (long j = 0; j < across.count; ++j) {
            sum += term((corner - i * x.result - j) * channels + c,
                        (first_weight + i * y.stride * x.window + j * x.stride) * channels + c,
                        count);
          }
        }
        Store(image + c, sum, count);
      }
    }
  }
}

// As in Paddle, a NaN hides the pixels before it, and is hidden by those after it.
INLINE void MaxPool(const float* image, float* result, WindowSizes sizes) {
  ForEachWindow(sizes, /*joins=*/true, [&](long at, long count, auto for_each_tap) {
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
  // Windows overlap, so each thread takes whole images.
  const auto [begin, end] = sizes.chunk.Of(sizes.batch);
  const long image_size = sizes.y.image * sizes.x.image * sizes.channels;
  const long result_size = sizes.y.result * sizes.x.result * sizes.channels;
  image += begin * image_size;
  image_gradient += begin * image_size;
  result += begin * result_size;
  gradient += begin * result_size;
  sizes = {end - begin, sizes.channels, sizes.y, sizes.x, kWhole};
  Fill(image_gradient, sizes.batch * image_size, Splat(0));
  ForEachWindow(sizes, /*joins=*/true, [&](long at, long count, auto for_each_tap) {
    const Vector most = Load(result + at, count);
    Vector unclaimed = Load(gradient + at, count);
    for_each_tap([&](long pixel, long) {
      const Integers is_most = Load(image + pixel, count) == most;
      const Vector claimed = is_most ? unclaimed : Splat(0);
      Store(image_gradient + pixel, Load(image_gradient + pixel, count) + claimed, count);
      unclaimed = is_most ? Splat(0) : unclaimed;
    });
  });
}

struct TapSizes {
  long batch, channels, pixels, windows, taps;
};

template <bool kGivesPlaces>
INLINE void MaxOfTaps(const float* image, const float* taps, float* results, TapSizes sizes,
                      Chunk chunk) {
  const auto [first, last] = chunk.Of(sizes.batch * sizes.windows);
  for (long result = first; result < last; ++result) {
    const float* window = taps + result % sizes.windows * sizes.taps;
    const float* pixels = image + result / sizes.windows * sizes.pixels * sizes.channels;
    for (long c = 0; c < sizes.channels; c += kLanes) {
      Vector most = Splat(-__FLT_MAX__), place = Splat(-1);
      for (long tap = 0; tap < sizes.taps; ++tap) {
        const Vector x = Load(pixels + (long)window[tap] * sizes.channels + c, sizes.channels - c);
        place = x > most ? Splat(window[tap]) : place;
        most = x > most ? x : most;
      }
      Store(results + result * sizes.channels + c, kGivesPlaces ? place : most, sizes.channels - c);
    }
  }
}

INLINE void SumPool(const float* image, float* result, WindowSizes sizes) {
  ForEachWindow(sizes, /*joins=*/true, [&](long at, long count, auto for_each_tap) {
    Vector sum = {};
    for_each_tap([&](long pixel, long) { sum += Load(image + pixel, count); });
    Store(result + at, sum, count);
  });
}

INLINE void SumPoolGradient(const float* gradient, float* image_gradient, WindowSizes sizes) {
  SumOverWindows(image_gradient, sizes, /*joins=*/true,
                 [&](long at, long, long count) { return Load(gradient + at, count); });
}
