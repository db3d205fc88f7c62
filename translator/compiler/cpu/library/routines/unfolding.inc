// Unfolding (im2col) and its gradient, with any dilation. The matrix of an image's windows has a
// row for each pixel of the result, and a column for each channel and tap, in the order of OIHW
// weights. A *line* is a row of pixels of the result; lines are counted over all images.

struct MatrixStrides {
  long row, column;
};

constexpr long kInPadding = -1;

// Calls `visit(pixel, element)` for each tap of each window of the lines, with the offsets of its
// first channel in the image and in the matrix. `pixel` may be kInPadding.
template <typename Visitor>
INLINE void ForEachTap(const WindowSizes& sizes, Range lines, MatrixStrides strides,
                       Visitor visit) {
  const WindowAxis y = sizes.y, x = sizes.x;
  const long channels = sizes.channels;
  for (long line = lines.begin; line < lines.end; ++line) {
    const long n = line / y.result, top = line % y.result * y.stride - y.padding;
    for (long window = 0; window < x.result; ++window) {
      long element = (line * x.result + window) * strides.row;
      for (long i = 0; i < y.window; ++i) {
        const long row = top + i * y.dilation;
        const unsigned long width = row >= 0 && row < y.image ? x.image : 0;
        long column = window * x.stride - x.padding;
        long pixel = ((n * y.image + row) * x.image + column) * channels;
        for (long j = 0; j < x.window; ++j) {
          visit((unsigned long)column < width ? pixel : kInPadding, element);
          column += x.dilation, pixel += x.dilation * channels, element += strides.column;
        }
      }
    }
  }
}

[[gnu::noipa]] static void Unfold(const float* image, float* matrix,
                                  const WindowSizes& sizes, Range lines,
                                  Range channels, MatrixStrides strides) {
  const long step = sizes.y.window * sizes.x.window * strides.column;
  ForEachTap(sizes, lines, strides, [&](long pixel, long element) {
    if (pixel == kInPadding) {
#pragma GCC unroll 4
      for (long c = channels.begin; c < channels.end; ++c) matrix[element + c * step] = 0;
      return;
    }
#pragma GCC unroll 4
    for (long c = channels.begin; c < channels.end; ++c) {
      matrix[element + c * step] = image[pixel + c];
    }
  });
}

[[gnu::noipa]] void UnfoldByRows(const float* image, float* matrix, const WindowSizes& sizes) {
  const auto& [batch, channels, y, x, chunk] = sizes;
  Unfold(image, matrix, sizes, chunk.Of(batch * y.result), {0, channels},
         {channels * y.window * x.window, 1});
}

// Takes a few channels at a time, so that their half-written columns stay in the first-level cache.
[[gnu::noipa]] void UnfoldByColumns(const float* image, float* matrix, const WindowSizes& sizes) {
  constexpr long kChannelsAtOnce = 16;
  const long lines = sizes.batch * sizes.y.result;
  for (auto [c, end] = sizes.chunk.Of(sizes.channels, kChannelsAtOnce); c < end;
       c += kChannelsAtOnce) {
    Unfold(image, matrix, sizes, {0, lines}, {c, Least(c + kChannelsAtOnce, end)},
           {1, lines * sizes.x.result});
  }
}

// Adds each element of the matrix to the pixel that it stands for. Windows overlap, so each thread
// takes whole images.
[[gnu::noipa]] void FoldByRows(const float* matrix, float* image,
                               const WindowSizes& sizes) {
  const auto [begin, end] = sizes.chunk.Of(sizes.batch);
  const long channels = sizes.channels, taps = sizes.y.window * sizes.x.window;
  const long image_size = sizes.y.image * sizes.x.image * channels;
  Fill(image + begin * image_size, (end - begin) * image_size, Splat(0));
  const Range lines = {begin * sizes.y.result, end * sizes.y.result};
  ForEachTap(sizes, lines, {channels * taps, 1}, [&](long pixel, long element) {
    if (pixel == kInPadding) return;
#pragma GCC unroll 4
    for (long c = 0; c < channels; ++c) image[pixel + c] += matrix[element + c * taps];
  });
}

[[gnu::noipa]] void PutChannelsLast(const float* from, float* to, long filters, long channels, long taps) {
  for (long f = 0; f < filters; ++f, from += channels * taps, to += channels * taps)
    Transpose(from, to, channels, taps, taps, channels, kWhole);
}

// The same for windows that have their channels last, and no dilation along a row.
[[gnu::noipa]] void FoldByTaps(const float* matrix, float* image,
                               const WindowSizes& sizes) {
  const auto [begin, end] = sizes.chunk.Of(sizes.batch);
  const WindowAxis y = sizes.y, x = sizes.x;
  const long channels = sizes.channels, row_size = x.image * channels, run = x.window * channels;
  Fill(image + begin * y.image * row_size, (end - begin) * y.image * row_size, Splat(0));
  for (long line = begin * y.result; line < end * y.result; ++line) {
    const long n = line / y.result, top = line % y.result * y.stride - y.padding;
    for (long window = 0; window < x.result; ++window) {
      const long left = (window * x.stride - x.padding) * channels;
      const long first = Most(0, -left), last = Least(run, row_size - left);
      const float* from = matrix + (line * x.result + window) * y.window * run;
      for (long i = 0; i < y.window; ++i, from += run) {
        const long row = top + i * y.dilation;
        if (row < 0 || row >= y.image) continue;
        float* const to = image + (n * y.image + row) * row_size + left;
        long k = first;
        for (; k + kLanes <= last; k += kLanes)
          Store(to + k, Load(to + k, kLanes) + Load(from + k, kLanes), kLanes);
        for (; k < last; ++k) to[k] += from[k];
      }
    }
  }
}
