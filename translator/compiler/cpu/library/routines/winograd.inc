// Winograd's minimal filtering F(4 x 4, 3 x 3). Each *patch* of 6 x 6 pixels gives 4 x 4 results.
// Patches and filters are transformed to 36 *points*, each of which has a product over the
// channels. That is a quarter of the multiplications.
//
// F(4 x 4, 2 x 2) is the same with a third tap of zero, which leaves 25 points. With stride 2 it
// takes filters of 4 x 4: the even and odd lines and columns are four *phases*, which count as
// further channels.
//
// The polynomials are taken at 0, ±a, ±b and infinity. With these two, the rounding error is about
// a third of what the usual 1 and 2 leave.

constexpr float kNodeA = 0.625f, kNodeB = 1.5f;
// What interpolation multiplies the values at those nodes by.
constexpr double kGap = kNodeA * kNodeA - kNodeB * kNodeB;
constexpr double kOfA = 1 / (2 * kNodeA * kNodeA * kGap), kOfB = -1 / (2 * kNodeB * kNodeB * kGap);
constexpr float kOfZero = 1 / (kNodeA * kNodeA * kNodeB * kNodeB);

INLINE Vector AddMultiple(Vector sum, float factor, Vector x) {
  return MultiplyAdd(Splat(factor), x, sum);
}

// The three transforms along one axis. Each gives its results to `put(index, vector)`.
template <typename Put>
INLINE void TransformPixels(const Vector (&d)[6], Put put) {
  constexpr float a2 = kNodeA * kNodeA, b2 = kNodeB * kNodeB;
  put(0, AddMultiple(AddMultiple(d[4], -(a2 + b2), d[2]), a2 * b2, d[0]));
  const Vector even_a = AddMultiple(d[4], -b2, d[2]), odd_a = AddMultiple(d[3], -b2, d[1]);
  put(1, AddMultiple(even_a, kNodeA, odd_a));
  put(2, AddMultiple(even_a, -kNodeA, odd_a));
  const Vector even_b = AddMultiple(d[4], -a2, d[2]), odd_b = AddMultiple(d[3], -a2, d[1]);
  put(3, AddMultiple(even_b, kNodeB, odd_b));
  put(4, AddMultiple(even_b, -kNodeB, odd_b));
  put(5, AddMultiple(AddMultiple(d[5], -(a2 + b2), d[3]), a2 * b2, d[1]));
}

// The values of the filter's polynomial. Interpolation's divisors are left to TransformSums, since
// filters are transformed more often where there are few patches.
template <typename Put>
INLINE void TransformTaps(Vector g0, Vector g1, Vector g2, Put put) {
  const Vector even_a = AddMultiple(g0, kNodeA * kNodeA, g2);
  const Vector even_b = AddMultiple(g0, kNodeB * kNodeB, g2);
  put(0, g0);
  put(1, AddMultiple(even_a, kNodeA, g1));
  put(2, AddMultiple(even_a, -kNodeA, g1));
  put(3, AddMultiple(even_b, kNodeB, g1));
  put(4, AddMultiple(even_b, -kNodeB, g1));
  put(5, g2);
}

template <typename Put>
INLINE void TransformSums(const Vector (&m)[6], Put put) {
  constexpr double a = kNodeA, b = kNodeB;
  const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  put(0, AddMultiple(AddMultiple(m[0] * kOfZero, kOfA, even_a), kOfB, even_b));
  put(1, AddMultiple(odd_a * float(kOfA * a), kOfB * b, odd_b));
  put(2, AddMultiple(even_a * float(kOfA * a * a), kOfB * b * b, even_b));
  put(3, AddMultiple(AddMultiple(m[5], kOfA * a * a * a, odd_a), kOfB * b * b * b, odd_b));
}

template <long kTaps>
constexpr long kSideOf = kTaps + 3;  // Of a patch.

// From a packed panel of filters, `size` elements for each tap, to one panel for each point.
template <long kTaps>
[[gnu::noipa]] static void TransformFilters(const float* taps, long size, long stride, float* to,
                                            long point_stride) {
  constexpr long kSide = kSideOf<kTaps>;
  const long across = stride * size, down = kTaps * stride * across;
  for (long phase = 0; phase < stride * stride; ++phase, to += size) {
    const float* const first = taps + phase / 2 * kTaps * across + phase % 2 * size;
    for (long i = 0; i < size; i += kLanes) {
      Vector half[6][3] = {};
#pragma GCC unroll 3
      for (long x = 0; x < kTaps; ++x) {
        const auto tap = [&](long y) {
          return y < kTaps ? Load(first + y * down + x * across + i, kLanes) : Vector{};
        };
        TransformTaps(tap(0), tap(1), tap(2), [&](long y, Vector v) { half[y][x] = v; });
      }
      float* point = to + i;
#pragma GCC unroll 6
      for (long y = 0; y < kSide; ++y) {
        TransformTaps(half[y][0], half[y][1], half[y][2], [&](long x, Vector v) {
          if (x < kSide) Store(point, v, kLanes), point += point_stride;
        });
      }
    }
  }
}

// Patches are counted along the lines of all images.
struct Patch {
  long image, top, left;  // Of its results.

  INLINE Patch(long index, const WindowSizes& sizes) {
    const long across = DivideRoundingUp(sizes.x.result, 4), down = DivideRoundingUp(sizes.y.result, 4);
    image = index / across / down, top = index / across % down * 4, left = index % across * 4;
  }
  INLINE long Pixel(const WindowSizes& sizes) const {
    return (image * sizes.y.result + top) * sizes.x.result + left;
  }
};

INLINE long PatchCount(const WindowSizes& sizes) {
  return sizes.batch * DivideRoundingUp(sizes.y.result, 4) * DivideRoundingUp(sizes.x.result, 4);
}

// Points lie a cache line further apart than they need, so that they do not share its set.
INLINE long PointStride(long elements) { return RoundUp(elements, 32) + 16; }

// How the channels go in blocks. A block's depth in a product is by phases, and then its channels.
struct ChannelBlocks {
  long channels, stride, taps, phases, block, row_stride;

  INLINE explicit ChannelBlocks(const WindowSizes& sizes)
      : channels(sizes.channels),
        stride(sizes.x.stride),
        taps(sizes.y.window * sizes.x.window),
        phases(stride * stride),
        block(ChannelsOfBlock(channels, taps)),
        row_stride(phases * RoundUp(block, kLanes)) {}

  INLINE long CountFrom(long channel) const { return Least(block, channels - channel); }
};

// Lays the patches out by blocks of channels, points, patches and the depth of one block.
template <long kTaps>
[[gnu::noipa]] static void TransformPatches(const float* image, const WindowSizes& sizes,
                                            Range patches, float* to) {
  constexpr long kSide = kSideOf<kTaps>;
  const WindowAxis y = sizes.y, x = sizes.x;
  const ChannelBlocks blocks(sizes);
  const long channels = blocks.channels, stride = blocks.stride;
  const long point_stride = PointStride(patches.size() * blocks.row_stride);
  const long across = stride * channels, down = x.image * across;
  // A pixel that no window reads must not add to the rounding error.
  const auto end = [](const WindowAxis& side) {
    return Least(side.image, (side.result - 1) * side.stride + side.window - side.padding);
  };
  const unsigned long height = Most(end(y), 0), width = Most(end(x), 0);
  for (long index = patches.begin; index < patches.end; ++index, to += blocks.row_stride) {
    const Patch patch(index, sizes);
    for (long phase = 0; phase < blocks.phases; ++phase) {
      const long top = patch.top * stride - y.padding + phase / 2;
      const long left = patch.left * stride - x.padding + phase % 2;
      const float* const corner = image + ((patch.image * y.image + top) * x.image + left) * channels;
      float* of_block = to;
      for (long first = 0; first < channels; first += blocks.block) {
        const long count = blocks.CountFrom(first);
        for (long c = 0; c < count; c += kLanes) {
          Vector half[6][6];
          for (long i = 0; i < kSide; ++i) {
            const float* const from = corner + i * down + first + c;
            Vector d[6] = {};
            if (top + i * stride < height) {
#pragma GCC unroll 6
              for (long j = 0; j < kSide; ++j) {
                if (left + j * stride < width) d[j] = Load(from + j * across, count - c);
                __builtin_prefetch(from + (j + kSide) * across);
              }
            }
            TransformPixels(d, [&](long j, Vector v) {
              if (j < kSide) half[j][i] = v;
            });
          }
          for (long j = 0; j < kSide; ++j) {
            float* const point = of_block + j * point_stride + phase * count + c;
            TransformPixels(half[j], [&](long i, Vector v) {
              if (i < kSide) Store(point + kSide * i * point_stride, v, kLanes);
            });
          }
        }
        of_block += kSide * kSide * point_stride;
      }
    }
  }
}

// Gives zero, or NaN if a result is not finite.
template <long kTaps>
[[gnu::noipa]] static Vector TransformResults(const float* sums, long row_stride,
                                              long point_stride,
                                              const WindowSizes& sizes, Range patches,
                                              Range filters, const Product& product) {
  constexpr long kSide = kSideOf<kTaps>;
  const long stride = product.row_stride, line = sizes.x.result * stride;
  Vector alarm = {};
  for (long index = patches.begin; index < patches.end; ++index, sums += row_stride) {
    const Patch patch(index, sizes);
    const long height = Least(4, sizes.y.result - patch.top), width = sizes.x.result - patch.left;
    float* const corner = product.result + patch.Pixel(sizes) * stride + filters.begin;
    for (long f = 0; f < filters.size(); f += kLanes) {
      Vector half[4][6];
      for (long i = 0; i < 4; ++i) half[i][5] = Vector{};
      for (long j = 0; j < kSide; ++j) {
        Vector m[6] = {};
#pragma GCC unroll 6
        for (long i = 0; i < kSide; ++i) m[i] = Load(sums + (kSide * i + j) * point_stride + f, kLanes);
        TransformSums(m, [&](long i, Vector v) { half[i][j] = v; });
      }
      for (long i = 0; i < height; ++i) {
        Vector total = {};
        TransformSums(half[i], [&](long j, Vector v) {
          total += v;
          if (j < width) Store(corner + i * line + j * stride + f, v, filters.size() - f);
        });
        alarm += total * 0.0f;
      }
    }
  }
  return alarm;
}

// Calls `visit(pixels)` for each run of the patches' results.
template <typename Visitor>
INLINE void ForEachRun(const WindowSizes& sizes, Range patches, Visitor visit) {
  const long line = sizes.x.result;
  for (long index = patches.begin, count; index < patches.end; index += count) {
    const Patch patch(index, sizes);
    count = Least(DivideRoundingUp(line - patch.left, 4), patches.end - index);
    const long width = Least(4 * count, line - patch.left), first = patch.Pixel(sizes);
    const long height = Least(4, sizes.y.result - patch.top), lines = width == line ? height : 1;
    for (long i = 0; i < height; i += lines)
      visit(Range{first + i * line, first + (i + lines - 1) * line + width});
  }
}

// Filters of 3 x 3 that were transformed ahead of time follow the packed ones. They lie by panels,
// blocks of channels, points and channels.
[[gnu::noipa]] void TransformAhead(float* packed, long filters, long channels,
                                   long width) {
  const long block = ChannelsOfBlock(channels, 9);
  float* to = packed + RoundUp(filters, width) * channels * 9;
  for (long filter = 0; filter < filters; filter += width) {
    for (long c = 0; c < channels; c += block) {
      const long size = Least(block, channels - c) * width;
      TransformFilters<3>(packed, size, 1, to, size);
      packed += 9 * size, to += 36 * size;
    }
  }
}

template <long kTaps>
struct Winograd {
  static constexpr long kPoints = kSideOf<kTaps> * kSideOf<kTaps>;

  const float* image;
  const float* weights;
  const ConvolutionSizes& sizes;
  const Product& product;
  bool is_transformed;

  const ChannelBlocks blocks{sizes.window};
  const long channels = blocks.channels, width = product.microkernels.width;
  const Filters filters = FiltersOf(weights, sizes);
  // The workspace. A direct product takes only its start.
  float* const taps = product.workspace;
  float* const points = taps + kDeepestBlock * width;
  float* const sums = points + kPoints * PointStride(blocks.phases * blocks.block * width);
  float* const patches = sums + kPoints * PointStride(kMostPatches * width);

  INLINE const float* Packed(long filter, long c) const {
    const long before = filter * channels + c * width;
    if (!is_transformed) return weights + before * blocks.taps;
    return weights + RoundUp(sizes.filters, width) * channels * blocks.taps + before * kPoints;
  }

  INLINE Range TapsFrom(long c) const {
    return {c * blocks.taps, (c + blocks.CountFrom(c)) * blocks.taps};
  }

  INLINE Prefetcher SourceOfNext(long filter, long c) const {
    if ((c += blocks.block) >= channels) c = 0, filter += width;
    if (filter >= product.columns.end) return {};
    const long size = blocks.CountFrom(c) * width * (is_transformed ? kPoints : blocks.taps);
    if (sizes.tap_stride == 0) return {Packed(filter, c), 1, size, 0};
    return filters.SourceOf({filter, Least(filter + width, sizes.filters)}, TapsFrom(c));
  }

  // The sums of one panel of filters, for each point and patch.
  INLINE void Multiply(Range panel, long count) const {
    const long row_stride = blocks.row_stride, of_patches = PointStride(count * row_stride);
    const float* left = patches;
    for (long c = 0; c < channels; c += blocks.block) {
      const long depth = blocks.phases * blocks.CountFrom(c);
      const float* right = Packed(panel.begin, c);
      long of_filters = depth * width;
      if (!is_transformed) {
        if (sizes.tap_stride != 0) filters.Pack(panel, TapsFrom(c), width, taps);
        of_filters = PointStride(depth * width);
        TransformFilters<kTaps>(sizes.tap_stride != 0 ? taps : right, blocks.CountFrom(c) * width,
                                blocks.stride, points, of_filters);
        right = points;
      }
      Prefetcher next = SourceOfNext(panel.begin, c);
      next.SpreadOver(kPoints * DivideRoundingUp(count, product.microkernels.full.rows), depth);
      product.microkernels.ForEachGroup({0, count}, count, [&](Range rows, Microkernel kernel) {
        Strips a = {left + rows.begin * row_stride, 1, row_stride, kernel.rows * row_stride};
        Panels b = {right, width};
        Sums to = {sums + rows.begin * width, rows.size(), width, width, c > 0};
        for (long point = 0; point < kPoints; ++point) {
          kernel.multiply(a, b, depth, to, next);
          a.first += of_patches, b.first += of_filters, to.first += PointStride(count * width);
        }
      });
      left += kPoints * of_patches;
    }
  }

  INLINE void Run(Range some) const {
    TransformPatches<kTaps>(image, sizes.window, some, patches);
    Vector alarm = {};
    for (auto [filter, end] = product.columns; filter < end; filter += width) {
      const Range panel = {filter, Least(filter + width, end)};
      Multiply(panel, some.size());
      alarm += TransformResults<kTaps>(sums, width, PointStride(some.size() * width), sizes.window,
                                       some, panel, product);
    }
    // An infinity or a NaN has spread over its patch, so those results are computed again.
    const bool is_sound = SumOfLanes(alarm)[0] == 0;
    ForEachRun(sizes.window, some, [&](Range pixels) {
      if (is_sound) return product.epilogue(pixels, product.columns);
      Product part = product;
      part.rows = pixels;
      ConvolvePart(image, weights, sizes, part);
    });
  }
};

template <long kTaps>
[[gnu::noipa]] void ConvolveByWinograd(
    const float* image, const float* weights, float* result, const ConvolutionSizes& sizes,
    const Microkernels& microkernels, const Epilogue& epilogue, float* workspace,
    bool is_transformed) {
  const Chunk chunk = sizes.window.chunk;
  Product product = ProductOf(result, sizes, microkernels, epilogue, workspace);
  Range patches = {0, PatchCount(sizes.window)};
  if (patches.end >= kMostPatches / 2 * chunk.count || sizes.filters < microkernels.width * chunk.count) {
    patches = chunk.Of(patches.end);
  } else {
    product.columns = chunk.Of(sizes.filters, microkernels.width);
  }
  if (patches.size() == 0) return;
  const Winograd<kTaps> winograd = {image, weights, sizes, product, is_transformed};
  const long part = EvenPart(patches.size(), kMostPatches, microkernels.full.rows);
  for (long first = patches.begin; first < patches.end; first += part)
    winograd.Run({first, Least(first + part, patches.end)});
}
