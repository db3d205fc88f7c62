// A convolution of one group as a product, with a row for each pixel of the result and a column for
// each filter. The image's windows are copied a few strips at a time, and never exist whole. The
// depth runs through blocks of channels, then taps, then the channels of one block.

INLINE long ChannelsOfBlock(long channels, long taps) {
  const long most = kDeepestBlock / taps;
  if (channels <= most) return channels;
  return EvenPart(channels, most, most >= kLanes ? kLanes : 2);
}

struct Windows {
  const float* image;
  const WindowSizes& sizes;

  // The windows of a line whose tap lies in the image, and not in the padding.
  INLINE Range Inside(long tap, Range windows) const {
    const WindowAxis& x = sizes.x;
    const long offset = tap * x.dilation - x.padding;
    while (windows.size() > 0 && windows.begin * x.stride + offset < 0) ++windows.begin;
    while (windows.size() > 0 && (windows.end - 1) * x.stride + offset >= x.image) --windows.end;
    return windows;
  }

  // One row of taps of some windows. `to` is the place of window 0. Each run of channels may
  // overwrite the start of the next, so they are copied in order.
  [[gnu::noipa]] void CopyTaps(const float* line, Range windows, long count, float* to,
                               long stride) const {
    const WindowAxis& x = sizes.x;
    const long step = x.stride * sizes.channels;
    for (long tap = 0; tap < x.window; ++tap, to += count) {
      const Range inside = line ? Inside(tap, windows) : Range{windows.end, windows.end};
      const float* const from = line + (tap * x.dilation - x.padding) * sizes.channels;
      CopyRuns(from + inside.begin * step, step, to + inside.begin * stride, stride, inside.size(), count);
      const Range sides[] = {{windows.begin, inside.begin}, {inside.end, windows.end}};
      for (const Range padded : sides) {
        for (long window = padded.begin; window < padded.end; ++window) {
          for (long c = 0; c < count; c += kLanes) Store(to + window * stride + c, Vector{}, kLanes);
        }
      }
    }
  }

  [[gnu::noipa]] Strips StripsOf(Range pixels, long height, Range depth, float* room) const {
    const WindowAxis y = sizes.y, x = sizes.x;
    const long channels = sizes.channels, taps = y.window * x.window, step = x.stride * channels;
    const long count = depth.size() / taps, stride = RoundUp(depth.size(), kLanes) + kLanes;
    for (long pixel = pixels.begin; pixel < pixels.end;) {
      const long line = pixel / x.result, first = pixel % x.result;
      const Range windows = {first, Least(first + pixels.end - pixel, x.result)};
      // With all channels, a row of taps that meets no padding is one run.
      Range whole = {windows.end, windows.end};
      if (count == channels && x.dilation == 1) whole = Inside(x.window - 1, Inside(0, windows));
      float* to = room + (pixel - pixels.begin - first) * stride;
      const long top = line % y.result * y.stride - y.padding;
      const float* const corner = image + line / y.result * y.image * x.image * channels + depth.begin / taps;
      for (long i = 0; i < y.window; ++i, to += x.window * count) {
        const long row = top + i * y.dilation;
        if (row < 0 || row >= y.image) {
          CopyTaps(nullptr, windows, count, to, stride);
          continue;
        }
        const float* const from = corner + row * x.image * channels;
        CopyRuns(from + whole.begin * step - x.padding * channels, step, to + whole.begin * stride,
                 stride, whole.size(), x.window * count);
        if (whole.begin > first) CopyTaps(from, {first, whole.begin}, count, to, stride);
        if (whole.end < windows.end) CopyTaps(from, {whole.end, windows.end}, count, to, stride);
      }
      pixel += windows.size();
    }
    return {room, 1, stride, height * stride};
  }
};

struct Filters {
  const float* first;
  long taps, filter_stride, channel_stride, tap_stride;

  INLINE const float* TapsOf(long filter, long channel) const {
    return first + filter * filter_stride + channel * channel_stride;
  }

  INLINE Prefetcher SourceOf(Range filters, Range depth) const {
    const float* const corner = TapsOf(filters.begin, depth.begin / taps);
    if (channel_stride == taps) return {corner, filters.size(), depth.size(), filter_stride};
    return {corner, depth.size() / taps, filters.size() * taps, channel_stride};
  }

  [[gnu::noipa]] void Pack(Range filters, Range depth, long width, float* panels) const {
    const long count = depth.size() / taps;
    // Of each element in the order of memory, the place in a panel.
    int places[kDeepestBlock];
    for (long c = 0; c < count; ++c) {
      for (long tap = 0; tap < taps; ++tap)
        places[c * taps + tap] = ((tap_stride < 0 ? taps - 1 - tap : tap) * count + c) * width;
    }
    const long run = channel_stride == taps ? depth.size() : taps;
    for (long lane = 0; lane < RoundUp(filters.size(), width); lane += kLanes) {
      float* const to = panels + lane / width * width * depth.size() + lane % width;
      // The last filter stands in for those that are missing.
      const long filter = Least(filters.begin + lane, filters.end - 1);
      const float* from = TapsOf(filter, depth.begin / taps);
      for (long k = 0; k < depth.size(); k += run, from += channel_stride) {
        for (long i = 0; i < run; i += kLanes) {
          Vector square[kLanes];
#pragma GCC unroll 16
          for (long f = 0; f < kLanes; ++f)
            square[f] = Load(from + Least(f, filters.end - 1 - filter) * filter_stride + i, run - i);
          TransposeSquare(square);
#pragma GCC unroll 16
          for (long j = 0; j < kLanes; ++j) {
            if (i + j < run) Store(to + places[k + i + j], square[j], kLanes);
          }
        }
      }
    }
  }
};

INLINE Filters FiltersOf(const float* weights, const ConvolutionSizes& sizes) {
  return {weights, sizes.window.y.window * sizes.window.x.window, sizes.filter_stride,
          sizes.channel_stride, sizes.tap_stride};
}

INLINE Product ProductOf(float* result, const ConvolutionSizes& sizes,
                         const Microkernels& microkernels, const Epilogue& epilogue,
                         float* workspace) {
  const auto& [batch, channels, y, x, chunk] = sizes.window;
  return {result,
          sizes.filters,
          {0, batch * y.result * x.result},
          {0, sizes.filters},
          channels * y.window * x.window,
          microkernels,
          epilogue,
          workspace};
}

[[gnu::noipa]] static void ConvolvePart(const float* image, const float* weights,
                                        const ConvolutionSizes& sizes,
                                        const Product& product) {
  const Filters filters = FiltersOf(weights, sizes);
  const long depth = ChannelsOfBlock(sizes.window.channels, filters.taps) * filters.taps;
  // Each block copies the windows again, so it has all the columns that fit.
  const long columns =
      EvenPart(product.columns.size(), kBlockElements / depth, product.microkernels.width);
  MultiplyByBlocks(Windows{image, sizes.window}, filters, product,
                   {depth, columns, sizes.tap_stride == 0 ? weights : nullptr});
}

// With few filters, copying each window costs a good part of its products. So this copies only some
// lines of the image, with their padding, and reads a row of taps as one run of those. False if the
// convolution does not suit that.
INLINE bool ConvolveByLines(const float* image, const float* weights, const ConvolutionSizes& sizes,
                            const Product& product) {
  constexpr long kFewFilters = 64, kCachedElements = 1 << 12;
  const long batch = sizes.window.batch, channels = sizes.window.channels;
  const WindowAxis y = sizes.window.y, x = sizes.window.x;
  const Chunk chunk = sizes.window.chunk;
  const Microkernels& microkernels = product.microkernels;
  const long run = x.window * channels, step = x.stride * channels;
  const long line = (x.result - 1) * step + run, reach = (y.window - 1) * y.dilation + 1;
  if (sizes.filters > kFewFilters || product.depth > kDeepestBlock || microkernels.rounding ||
      x.dilation > 1 || x.result < microkernels.full.rows ||
      reach * line + kLanes > kStripsElements) {
    return false;
  }
  const Blocking whole = {product.depth, sizes.filters, sizes.tap_stride == 0 ? weights : nullptr};
  const Panels panels = PanelsOf(FiltersOf(weights, sizes), {0, sizes.filters}, {0, product.depth},
                                 product, whole);
  float* const room = product.workspace + kBlockElements;
  const long before = Least(x.padding * channels, line);
  const long inside = Least(x.image * channels, line - before);
  const long height = Most(kCachedElements / line - reach, 0) / y.stride + 1;
  Fill(room, ((height - 1) * y.stride + reach) * line, Vector{});
  const long strips = StripsBetweenEpilogues(microkernels, sizes.filters);
  Prefetcher none;
  for (auto [index, end] = chunk.Of(batch * y.result); index < end;) {
    const long count = Least(Least(height, end - index), y.result - index % y.result);
    const long top = index % y.result * y.stride - y.padding;
    for (long i = 0; i < (count - 1) * y.stride + reach; ++i) {
      const float* const from = image + (index / y.result * y.image + top + i) * x.image * channels;
      if (top + i >= 0 && top + i < y.image) {
        MoveRow(kReplace, from, room + i * line + before, inside);
      } else {
        Fill(room + i * line + before, inside, Vector{});
      }
    }
    for (long i = 0; i < count; ++i, ++index) {
      const long first = index * x.result;
      microkernels.ForEachGroup({first, first + x.result}, strips, [&](Range rows, Microkernel kernel) {
        kernel.multiply({room + i * y.stride * line + (rows.begin - first) * step, 1, step,
                         kernel.rows * step, run, y.dilation * line - run},
                        panels, product.depth,
                        {product.result + rows.begin * sizes.filters, rows.size(), sizes.filters,
                         sizes.filters},
                        none);
        product.epilogue(rows, {0, sizes.filters});
      });
    }
  }
  return true;
}

[[gnu::noipa]] void Convolve(const float* image, const float* weights,
                             float* result, const ConvolutionSizes& sizes,
                             const Microkernels& microkernels,
                             const Epilogue& epilogue, float* workspace) {
  Product product = ProductOf(result, sizes, microkernels, epilogue, workspace);
  if (ConvolveByLines(image, weights, sizes, product)) return;
  product.Take(sizes.window.chunk);
  if (product.rows.size() > 0) ConvolvePart(image, weights, sizes, product);
}

[[gnu::noipa]] void PackFilters(const float* from, float* to, long count, long channels, long taps,
                                long width, const Rounding* rounding, float* workspace) {
  PackAhead(Filters{from, taps, channels * taps, taps, 1}, count, channels * taps,
            ChannelsOfBlock(channels, taps) * taps, {width, {}, {}, rounding}, to, workspace);
}
