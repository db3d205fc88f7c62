// Winograd's minimal filtering F(4 x 4, 3 x 3), for stride 1. Each *patch* of 6 x 6 pixels gives
// 4 x 4 results. Patches and filters are transformed to 36 *points*, each of which has a product
// over the channels. That is a quarter of the multiplications.
//
// The polynomials are taken at 0, ±a, ±b and infinity. With these two, the rounding error is about
// a third of what the usual 1 and 2 leave.

constexpr float kNodeA = 0.625f, kNodeB = 1.5f;
constexpr long kPoints = 36;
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

// From a packed panel of 3 x 3 filters, `size` elements for each tap, to one panel for each point.
[[gnu::noipa]] static void TransformFilters(const float* taps, long size, float* to,
                                            long point_stride) {
  for (long i = 0; i < size; i += kLanes) {
    Vector half[6][3];
#pragma GCC unroll 3
    for (long x = 0; x < 3; ++x) {
      const auto tap = [&](long y) { return Load(taps + (y * 3 + x) * size + i, kLanes); };
      TransformTaps(tap(0), tap(1), tap(2), [&](long y, Vector v) { half[y][x] = v; });
    }
    float* point = to + i;
#pragma GCC unroll 6
    for (long y = 0; y < 6; ++y) {
      TransformTaps(half[y][0], half[y][1], half[y][2],
                    [&](long, Vector v) { Store(point, v, kLanes), point += point_stride; });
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

// Lays the patches out by blocks of channels, points, patches and the channels of one block.
[[gnu::noipa]] static void TransformPatches(const float* image,
                                            const WindowSizes& sizes, Range patches,
                                            long block, float* to) {
  const WindowAxis y = sizes.y, x = sizes.x;
  const long channels = sizes.channels, row_stride = RoundUp(block, kLanes);
  const long point_stride = PointStride(patches.size() * row_stride), line = x.image * channels;
  for (long index = patches.begin; index < patches.end; ++index, to += row_stride) {
    const Patch patch(index, sizes);
    const long top = patch.top - y.padding, left = patch.left - x.padding;
    const float* const corner = image + (patch.image * y.image + top) * line + left * channels;
    const unsigned long height = y.image, width = x.image;
    float* of_block = to;
    for (long first = 0; first < channels; first += block, of_block += kPoints * point_stride) {
      for (long c = first; c < Least(first + block, channels); c += kLanes) {
        Vector half[6][6];
        for (long i = 0; i < 6; ++i) {
          const float* const from = corner + i * line + c;
          Vector d[6] = {};
          if (top + i < height) {
#pragma GCC unroll 6
            for (long j = 0; j < 6; ++j) {
              if (left + j < width) d[j] = Load(from + j * channels, channels - c);
              __builtin_prefetch(from + (j + 6) * channels);
            }
          }
          TransformPixels(d, [&](long j, Vector v) { half[j][i] = v; });
        }
        for (long j = 0; j < 6; ++j) {
          float* const point = of_block + j * point_stride + c - first;
          TransformPixels(half[j],
                          [&](long i, Vector v) { Store(point + 6 * i * point_stride, v, kLanes); });
        }
      }
    }
  }
}

// Gives zero, or NaN if a result is not finite.
[[gnu::noipa]] static Vector TransformResults(const float* sums, long row_stride,
                                              long point_stride,
                                              const WindowSizes& sizes, Range patches,
                                              Range filters, const Product& product) {
  const long stride = product.row_stride, line = sizes.x.result * stride;
  Vector alarm = {};
  for (long index = patches.begin; index < patches.end; ++index, sums += row_stride) {
    const Patch patch(index, sizes);
    const long height = Least(4, sizes.y.result - patch.top), width = sizes.x.result - patch.left;
    float* const corner = product.result + patch.Pixel(sizes) * stride + filters.begin;
    for (long f = 0; f < filters.size(); f += kLanes) {
      Vector half[4][6];
      for (long j = 0; j < 6; ++j) {
        Vector m[6];
#pragma GCC unroll 6
        for (long i = 0; i < 6; ++i) m[i] = Load(sums + (6 * i + j) * point_stride + f, kLanes);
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

// Filters that were transformed ahead of time follow the packed ones. They lie by panels, blocks of
// channels, points and channels.
[[gnu::noipa]] void TransformAhead(float* packed, long filters, long channels,
                                   long width) {
  const long block = ChannelsOfBlock(channels, 9);
  float* to = packed + RoundUp(filters, width) * channels * 9;
  for (long filter = 0; filter < filters; filter += width) {
    for (long c = 0; c < channels; c += block) {
      const long size = Least(block, channels - c) * width;
      TransformFilters(packed, size, to, size);
      packed += 9 * size, to += kPoints * size;
    }
  }
}

struct Winograd {
  const float* image;
  const float* weights;
  const ConvolutionSizes& sizes;
  const Product& product;
  bool is_transformed;

  const long channels = sizes.window.channels, width = product.microkernels.width;
  const long block = ChannelsOfBlock(channels, 9);
  const Filters filters = FiltersOf(weights, sizes);
  // The workspace. A direct product takes only its start.
  float* const taps = product.workspace;
  float* const points = taps + kDeepestBlock * width;
  float* const sums = points + kPoints * PointStride(block * width);
  float* const patches = sums + kPoints * PointStride(kMostPatches * width);

  INLINE const float* Packed(long filter, long c) const {
    const long before = filter * channels + c * width;
    if (!is_transformed) return weights + before * 9;
    return weights + RoundUp(sizes.filters, width) * channels * 9 + before * kPoints;
  }

  INLINE Prefetcher SourceOfNext(long filter, long c) const {
    if ((c += block) >= channels) c = 0, filter += width;
    if (filter >= product.columns.end) return {};
    const long count = Least(block, channels - c);
    if (sizes.tap_stride == 0)
      return {Packed(filter, c), 1, count * width * (is_transformed ? kPoints : 9), 0};
    return filters.SourceOf({filter, Least(filter + width, sizes.filters)}, {c * 9, (c + count) * 9});
  }

  // The sums of one panel of filters, for each point and patch.
  INLINE void Multiply(Range panel, long count) const {
    const long row_stride = RoundUp(block, kLanes), of_patches = PointStride(count * row_stride);
    const float* left = patches;
    for (long c = 0; c < channels; c += block) {
      const long depth = Least(block, channels - c);
      const float* right = Packed(panel.begin, c);
      long of_filters = depth * width;
      if (!is_transformed) {
        if (sizes.tap_stride != 0) filters.Pack(panel, {c * 9, (c + depth) * 9}, width, taps);
        of_filters = PointStride(depth * width);
        TransformFilters(sizes.tap_stride != 0 ? taps : right, depth * width, points, of_filters);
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
    TransformPatches(image, sizes.window, some, block, patches);
    Vector alarm = {};
    for (auto [filter, end] = product.columns; filter < end; filter += width) {
      const Range panel = {filter, Least(filter + width, end)};
      Multiply(panel, some.size());
      alarm += TransformResults(sums, width, PointStride(some.size() * width), sizes.window, some,
                                panel, product);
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
  const Winograd winograd = {image, weights, sizes, product, is_transformed};
  const long part = EvenPart(patches.size(), kMostPatches, microkernels.full.rows);
  for (long first = patches.begin; first < patches.end; first += part)
    winograd.Run({first, Least(first + part, patches.end)});
}
