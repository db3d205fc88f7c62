// The gradient of the weights by Winograd's method. It is the transpose of winograd.inc: the
// gradients of 4 x 4 results are taken to the points, multiplied with the image's patches there, and
// summed over the patches. The sums are then taken back to taps.

// The transposes of TransformSums and TransformTaps.
template <typename Put>
INLINE void TransformGradients(const Vector (&y)[4], Put put) {
  constexpr float a2 = kNodeA * kNodeA, b2 = kNodeB * kNodeB;
  const Vector even_a = AddMultiple(y[0], a2, y[2]), odd_a = AddMultiple(y[1], a2, y[3]);
  const Vector even_b = AddMultiple(y[0], b2, y[2]), odd_b = AddMultiple(y[1], b2, y[3]);
  put(0, y[0]);
  put(1, AddMultiple(even_a, kNodeA, odd_a));
  put(2, AddMultiple(even_a, -kNodeA, odd_a));
  put(3, AddMultiple(even_b, kNodeB, odd_b));
  put(4, AddMultiple(even_b, -kNodeB, odd_b));
  put(5, y[3]);
}

template <typename Put>
INLINE void TransformToTaps(const Vector (&m)[6], Put put) {
  constexpr double a = kNodeA, b = kNodeB;
  const Vector even_a = m[1] + m[2], even_b = m[3] + m[4];
  put(0, AddMultiple(AddMultiple(m[0] * kOfZero, kOfA, even_a), kOfB, even_b));
  put(1, AddMultiple((m[1] - m[2]) * float(kOfA * a), kOfB * b, m[3] - m[4]));
  put(2, AddMultiple(AddMultiple(m[5], kOfA * a * a, even_a), kOfB * b * b, even_b));
}

template <long kTaps>
struct WeightsByWinograd {
  static constexpr long kSide = kSideOf<kTaps>, kPoints = kSide * kSide;

  const float* image;
  const float* gradient;
  float* weights;
  const ConvolutionSizes& sizes;
  const Microkernels& microkernels;
  float* workspace;

  const ChannelBlocks blocks{sizes.window};
  const long channels = blocks.channels, width = microkernels.width, window = sizes.window.x.window;
  float* const taps = workspace;
  float* const sums = taps + kDeepestBlock * width;
  float* const points = sums + kPoints * PointStride(blocks.phases * blocks.block * width);
  float* const patches = points + kPoints * PointStride(kMostPatches * width);

  // Into a panel for each point, with a row for each patch.
  INLINE void TransformGradient(Range some, Range panel) const {
    const WindowAxis y = sizes.window.y, x = sizes.window.x;
    const long stride = sizes.filters, point_stride = PointStride(some.size() * width);
    for (long index = some.begin; index < some.end; ++index) {
      const Patch patch(index, sizes.window);
      const float* const corner = gradient + patch.Pixel(sizes.window) * stride + panel.begin;
      for (long f = 0; f < width; f += kLanes) {
        Vector half[6][4];
        for (long i = 0; i < 4; ++i) {
          Vector line[4] = {};
#pragma GCC unroll 4
          for (long j = 0; j < 4; ++j) {
            if (patch.top + i < y.result && patch.left + j < x.result && f < panel.size())
              line[j] = Load(corner + (i * x.result + j) * stride + f, panel.size() - f);
          }
          TransformGradients(line, [&](long j, Vector v) { half[j][i] = v; });
        }
        for (long j = 0; j < kSide; ++j) {
          float* const point = points + j * point_stride + (index - some.begin) * width + f;
          TransformGradients(half[j], [&](long i, Vector v) {
            if (i < kSide) Store(point + kSide * i * point_stride, v, kLanes);
          });
        }
      }
    }
  }

  // Into `taps`, with a row for each channel and tap. Gives zero, or NaN if one is not finite.
  INLINE Vector TransformBlock(long count) const {
    const long depth = blocks.phases * count, point_stride = PointStride(depth * width);
    const long across = blocks.stride * width, down = window * across;
    Vector alarm = {};
    for (long row = 0; row < depth; ++row) {
      const long phase = row / count;
      float* const first = taps + (row % count * blocks.taps + phase / 2 * window + phase % 2) * width;
      for (long f = 0; f < width; f += kLanes) {
        Vector half[3][6];
        for (long i = 0; i < 3; ++i) half[i][5] = Vector{};
        for (long j = 0; j < kSide; ++j) {
          Vector m[6] = {};
#pragma GCC unroll 6
          for (long i = 0; i < kSide; ++i)
            m[i] = Load(sums + (kSide * i + j) * point_stride + row * width + f, kLanes);
          TransformToTaps(m, [&](long i, Vector v) { half[i][j] = v; });
        }
        Vector total = {};
        for (long i = 0; i < kTaps; ++i) {
          TransformToTaps(half[i], [&](long j, Vector v) {
            if (j < kTaps) total += v, Store(first + i * down + j * across + f, v, kLanes);
          });
        }
        alarm += total * 0.0f;
      }
    }
    return alarm;
  }

  // The same, tap by tap, so that an infinity or a NaN reaches only the taps that meet it.
  [[gnu::noipa, gnu::cold]] void SumBlockDirectly(Range some, Range panel, Range part) const {
    const WindowAxis y = sizes.window.y, x = sizes.window.x;
    Fill(taps, part.size() * blocks.taps * width, Vector{});
    ForEachRun(sizes.window, some, [&](Range pixels) {
      for (long pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        const long line = pixel / x.result;
        for (long tap = 0; tap < blocks.taps; ++tap) {
          const unsigned long row = line % y.result * y.stride + tap / window - y.padding;
          const unsigned long column = pixel % x.result * x.stride + tap % window - x.padding;
          const bool is_inside = row < y.image && column < x.image;
          const float* const from = image + ((line / y.result * y.image + row) * x.image + column) * channels;
          for (long f = 0; f < panel.size(); f += kLanes) {
            const Vector slope = Load(gradient + pixel * sizes.filters + panel.begin + f, panel.size() - f);
            float* sum = taps + tap * width + f;
            for (long c = part.begin; c < part.end; ++c, sum += blocks.taps * width)
              Store(sum, AddMultiple(Load(sum, kLanes), is_inside ? from[c] : 0, slope), kLanes);
          }
        }
      }
    });
  }

  // Moves `taps` to the weights of these filters and channels.
  INLINE void Put(Range panel, Range part, bool adds) const {
    const long run = part.size() * blocks.taps, stride = channels * blocks.taps;
    float* const corner = weights + panel.begin * stride + part.begin * blocks.taps;
    if (!adds) return Transpose(taps, corner, run, panel.size(), width, stride, kWhole);
    Transpose(taps, sums, run, panel.size(), width, run, kWhole);
    for (long f = 0; f < panel.size(); ++f) MoveRow(kAdd, sums + f * run, corner + f * stride, run);
  }

  INLINE void Run(Range some, Range filters) const {
    const long count = some.size(), of_patches = PointStride(count * blocks.row_stride);
    TransformPatches<kTaps>(image, sizes.window, some, patches);
    for (long filter = filters.begin; filter < filters.end; filter += width) {
      const Range panel = {filter, Least(filter + width, filters.end)};
      TransformGradient(some, panel);
      const float* left = patches;
      for (long c = 0; c < channels; c += blocks.block, left += kPoints * of_patches) {
        const Range part = {c, c + blocks.CountFrom(c)};
        const long depth = blocks.phases * part.size();
        Prefetcher next(weights + (filter * channels + c) * blocks.taps, panel.size(),
                        part.size() * blocks.taps, channels * blocks.taps);
        next.SpreadOver(kPoints * DivideRoundingUp(depth, microkernels.full.rows), count);
        microkernels.ForEachGroup({0, depth}, depth, [&](Range rows, Microkernel kernel) {
          Strips a = {left + rows.begin, blocks.row_stride, 1, kernel.rows};
          Panels b = {points, width};
          Sums to = {sums + rows.begin * width, rows.size(), width, width};
          for (long point = 0; point < kPoints; ++point) {
            kernel.multiply(a, b, count, to, next);
            a.first += of_patches, b.first += PointStride(count * width);
            to.first += PointStride(depth * width);
          }
        });
        if (SumOfLanes(TransformBlock(part.size()))[0] != 0) SumBlockDirectly(some, panel, part);
        Put(panel, part, some.begin > 0);
      }
    }
  }
};

template <long kTaps>
[[gnu::noipa]] void WinogradWeightGradient(const float* image,
                                           const float* gradient, float* weights,
                                           const ConvolutionSizes& sizes,
                                           const Microkernels& microkernels,
                                           float* workspace) {
  const Range filters = sizes.window.chunk.Of(sizes.filters, microkernels.width);
  if (filters.size() == 0) return;
  const WeightsByWinograd<kTaps> winograd = {image, gradient, weights, sizes, microkernels, workspace};
  const long count = PatchCount(sizes.window), part = EvenPart(count, kMostPatches, 1);
  for (long first = 0; first < count; first += part)
    winograd.Run({first, Least(first + part, count)}, filters);
}
