// Matrix products. Strides count elements.

struct LeftMatrix {
  const Real* first;
  long row_stride, column_stride;
  bool is_packed;  // For a transposed one, whose strips would evict their own lines.

  INLINE Strips StripsOf(Range rows, long height, Range depth, Real* room) const {
    const Real* from = first + rows.begin * row_stride + depth.begin * column_stride;
    if (!is_packed) return {from, column_stride, row_stride, height * row_stride};
    constexpr long kAhead = 16;  // The processor does not follow so long a step by itself.
    // Each store may pass the end of its run, which the next one mends.
    const long gap = depth.size() * height + kLanes;
    for (long k = 0; k < depth.size(); ++k, from += column_stride) {
      Real* to = room + k * height;
      for (long row = 0; row < rows.size(); row += height, to += gap) {
        __builtin_prefetch(from + kAhead * column_stride + row);
        Store(to, Load(from + row, rows.size() - row), kLanes);
        if (kLanes < 8 && height > kLanes && row + kLanes < rows.size())
          Store(to + kLanes, Load(from + row + kLanes, rows.size() - row - kLanes), kLanes);
      }
    }
    return {room, height, 1, gap};
  }
};

// One of its strides is 1.
struct RightMatrix {
  const Real* first;
  long row_stride, column_stride;

  INLINE Prefetcher SourceOf(Range columns, Range depth) const {
    const Real* const corner = first + depth.begin * row_stride + columns.begin * column_stride;
    if (column_stride == 1) return {corner, depth.size(), columns.size(), row_stride};
    return {corner, columns.size(), depth.size(), column_stride};
  }

  // The last panel is padded with zeros, since a stray subnormal number would be slow.
  [[gnu::noipa]] void Pack(Range part, Range rows, long width, Real* panels) const {
    const Real* const right = first + rows.begin * row_stride + part.begin * column_stride;
    const long columns = part.size(), depth = rows.size();
    if (columns % width != 0)
      Fill(panels + columns / width * width * depth, width * depth, Splat(0));
    if (column_stride != 1) {
      for (long column = 0; column < columns; column += width) {
        Transpose(right + column * column_stride, panels + column * depth,
                  Least(width, columns - column), depth, column_stride, width, kWhole);
      }
      return;
    }
    constexpr long kRowsAtOnce = 8;  // Each is a stream for the prefetcher.
    const long stride = row_stride;
    for (long k = 0; k < depth; k += kRowsAtOnce) {
      const long count = Least(kRowsAtOnce, depth - k);
      for (long column = 0; column < columns; column += width) {
        CopyRuns(right + k * stride + column, stride, panels + column * depth + k * width, width,
                 count, Least(width, columns - column));
      }
    }
  }
};

constexpr long kNearElements = 1 << 14;  // Further apart, the rows of a block evict each other.

// The right operand was packed ahead of time if it has no strides.
INLINE Blocking ChooseBlocking(const Real* right, const ProductSizes& sizes,
                               const Product& product) {
  constexpr long kSomeRows = 128;
  constexpr long kShallowBlock = 256 / sizeof(Real), kNarrowBytes = 512;
  const long stride = sizes.right_row_stride, width = product.microkernels.width;
  // Without many rows the next block is soon needed, and must fit the cache beside this one.
  const long elements = sizes.rows < kSomeRows ? kBlockElements / 4 : kBlockElements;
  const auto of_depth = [&](long most) -> Blocking {
    const long depth = sizes.depth <= most ? sizes.depth : EvenPart(sizes.depth, most, 2);
    if (depth * (sizes.columns + width) <= elements) return {depth, sizes.columns};
    return {depth, EvenPart(product.columns.size(), elements / depth, width)};
  };
  const auto [depth, columns, in_place, in_place_stride, prefetches] = of_depth(kDeepestBlock);
  if (stride == 0 && sizes.right_column_stride == 0) return {depth, columns, right};
  if (sizes.right_column_stride != 1 || stride == 0 || product.microkernels.rounding)
    return {depth, columns};
  // The gradient of a narrow layer's weights. A block of both operands fits the first-level cache.
  if (sizes.left_row_stride == 1 &&
      Most(sizes.left_column_stride, stride) * sizeof(Real) <= kNarrowBytes) {
    return {kShallowBlock, sizes.columns, right, stride, false};
  }
  if (depth * stride <= kNearElements || sizes.rows <= kFewRows)
    return {depth, columns, right, stride, false};
  return of_depth(sizes.rows < kSomeRows ? kShallowBlock : kDeepestBlock);
}

// With few rows a product waits for memory, which delivers a few long streams fastest. So this reads
// some whole rows of a large right operand at a time. For one row of the left, each comes from a
// *band* of its own; more rows would then lose more on their scattered elements than they gain.
INLINE void MultiplyByStreams(const Real* left, const Real* right, const ProductSizes& sizes,
                              const Product& product) {
  const long width = product.microkernels.width, stride = sizes.right_row_stride;
  const bool has_bands = sizes.rows == 1;
  const long streams = has_bands ? 4 : sizes.rows <= 4 ? 8 : 16;
  // It is odd, or the bands would start in the same sets of a cache.
  const long band = has_bands ? DivideRoundingUp(sizes.depth, streams) | 1 : 1;
  const long first = product.columns.begin, end = product.columns.end;
  const Range rest = {end - product.columns.size() % width, end};
  for (long k = 0; k < (has_bands ? Least(band, sizes.depth) : sizes.depth); k += has_bands ? 1 : streams) {
    const long depth = Least(DivideRoundingUp(sizes.depth - k, band), streams);
    const RightMatrix some = {right + k * stride, band * stride, 1};
    if (rest.size() > 0) some.Pack(rest, {0, depth}, width, product.workspace);
    // With more rows there is enough arithmetic to hide the next ones behind.
    Prefetcher next;
    if (sizes.rows > 2 && k + 2 * streams <= sizes.depth) {
      next = some.SourceOf(product.columns, {streams, 2 * streams});
      const long strips = DivideRoundingUp(product.rows.size(), product.microkernels.full.rows);
      next.SpreadOver(strips * DivideRoundingUp(end - first, width), depth);
    }
    product.microkernels.ForEachGroup(product.rows, kFewRows, [&](Range rows, Microkernel kernel) {
      const long step = sizes.left_column_stride, row_stride = sizes.left_row_stride;
      kernel.multiply(
          {left + rows.begin * row_stride + k * step, band * step, row_stride, kernel.rows * row_stride},
          {some.first + first, some.row_stride, width, product.workspace}, depth,
          {product.result + rows.begin * product.row_stride + first, rows.size(), end - first,
           product.row_stride, k > 0},
          next);
    });
  }
  product.epilogue(product.rows, product.columns);
}

// The same for packed weights and one strip. Each of a few panels is a stream.
INLINE void MultiplyByPanels(const Real* left, const Real* right, const ProductSizes& sizes,
                             const Product& product) {
  constexpr long kStreams = 4, kTurnBytes = 1024;
  const Microkernels& microkernels = product.microkernels;
  const long width = microkernels.width, depth = microkernels.PackedDepth(sizes.depth);
  const long turn = Most(kTurnBytes / (width * sizeof(Real)), 4);
  const long rows = product.rows.size();
  const Microkernel kernel = microkernels.shorter;
  Strips strip = {left + product.rows.begin * sizes.left_row_stride, sizes.left_column_stride, sizes.left_row_stride};
  if (microkernels.rounding)
    strip = microkernels.rounding->strips(strip, product.workspace, rows, kernel.rows, sizes.depth);
  Prefetcher none;
  for (auto [column, end] = product.columns; column < end; column += kStreams * width) {
    const long columns = Least(kStreams * width, end - column);
    for (long k = 0; k < depth; k += turn) {
      kernel.multiply({strip.first + k * strip.step, strip.step, strip.row_stride},
                      {right + column * depth + k * width, width, width * depth}, Least(turn, depth - k),
                      {product.result + product.rows.begin * product.row_stride + column, rows, columns, product.row_stride, k > 0}, none);
    }
  }
  product.epilogue(product.rows, product.columns);
}

// Returns whether one of those two suits the product.
[[gnu::noipa]] static bool MultiplyFewRows(const Real* left, const Real* right,
                                           const ProductSizes& sizes,
                                           const Product& product) {
  const Microkernels& microkernels = product.microkernels;
  if (sizes.rows > kFewRows || sizes.depth * sizes.columns < kBlockElements) return false;
  if (sizes.right_column_stride == 1 && !microkernels.rounding) {
    MultiplyByStreams(left, right, sizes, product);
    return true;
  }
  const bool is_packed = sizes.right_row_stride == 0 && sizes.right_column_stride == 0;
  // The workspace must hold the rounded strip.
  if (!is_packed || sizes.rows > Least(microkernels.shorter.rows, 4) || 8 * sizes.depth > kBlockElements)
    return false;
  MultiplyByPanels(left, right, sizes, product);
  return true;
}

[[gnu::noipa]] void Multiply(const Real* left, const Real* right, Real* result,
                             const ProductSizes& sizes,
                             const Microkernels& microkernels,
                             const Epilogue& epilogue, Real* workspace, Chunk chunk,
                             bool may_stream) {
  constexpr long kPage = 1 << 10;
  Product product = {result,      sizes.result_row_stride, {0, sizes.rows}, {0, sizes.columns},
                     sizes.depth, microkernels,            epilogue,        workspace};
  product.Take(chunk);
  if (product.rows.size() == 0 || (may_stream && MultiplyFewRows(left, right, sizes, product))) return;
  const Blocking blocking = ChooseBlocking(right, sizes, product);
  const long step = sizes.left_column_stride;
  const bool packs_left = sizes.left_row_stride == 1 && blocking.depth * step > kNearElements / 2 &&
                          (sizes.columns >= 3 * microkernels.width || step % kPage == 0);
  MultiplyByBlocks(LeftMatrix{left, sizes.left_row_stride, step, packs_left},
                   RightMatrix{right, sizes.right_row_stride, sizes.right_column_stride}, product,
                   blocking);
}

[[gnu::noipa]] void PackMatrix(const Real* from, Real* to, long depth,
                               long columns, long width, const Rounding* rounding,
                               Real* workspace) {
  PackAhead(RightMatrix{from, columns, 1}, columns, depth, kDeepestBlock, {width, {}, {}, rounding},
            to, workspace);
}

// A right operand that is packed once for many left ones, into the workspace. Microkernels without a
// width read it where it lies.
struct PackedProduct {
  INLINE PackedProduct(const Real* right, const ProductSizes& sizes,
                       const Microkernels& microkernels, Real* workspace)
      : sizes(sizes), microkernels(microkernels), panels(microkernels.width == 0 ? right : workspace) {
    if (microkernels.width == 0) return;
    RightMatrix{right, sizes.right_row_stride, sizes.right_column_stride}.Pack(
        {0, sizes.columns}, {0, sizes.depth}, microkernels.width, workspace);
  }

  // Each panel meets all strips, since the whole operand may not fit a cache.
  [[gnu::noipa]] void Multiply(const Real* left, Real* result, bool adds) const {
    const long width = microkernels.width, stride = sizes.left_row_stride;
    const long part = width == 0 || sizes.rows <= microkernels.full.rows ? sizes.columns : width;
    Prefetcher none;
    for (long column = 0; column < sizes.columns; column += part) {
      microkernels.ForEachGroup({0, sizes.rows}, sizes.rows, [&](Range rows, Microkernel kernel) {
        kernel.multiply({left + rows.begin * stride, 1, stride, kernel.rows * stride},
                        {panels + column * sizes.depth, width, width * sizes.depth}, sizes.depth,
                        {result + rows.begin * sizes.result_row_stride + column, rows.size(),
                         Least(part, sizes.columns - column), sizes.result_row_stride, adds},
                        none);
      });
    }
  }

  ProductSizes sizes;
  const Microkernels& microkernels;
  const Real* panels;
};

// A micro-tile takes a column from each band. Where it passes the edge, it repeats the last row or
// column.
template <long kRows>
INLINE void DotMicroTiles(const Real* left, const Real* right, Real* result,
                          const ProductSizes sizes, Range columns) {
  constexpr long kColumns = 4;
  const long band = DivideRoundingUp(columns.size(), kColumns);
  for (long column = columns.begin; column < columns.begin + band; ++column) {
    for (long row = 0; row < sizes.rows; row += kRows) {
      const auto row_at = [&](long r) { return Least(row + r, sizes.rows - 1); };
      const auto column_at = [&](long c) { return Least(column + c * band, columns.end - 1); };
      Vector sums[kRows][kColumns] = {};
      const auto add = [&](long k, long count) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (long c = 0; c < kColumns; ++c) {
          const Vector b = Load(right + column_at(c) * sizes.right_column_stride + k, count);
#pragma GCC unroll 4
          for (long r = 0; r < kRows; ++r) {
            const Vector a = Load(left + row_at(r) * sizes.left_row_stride + k, count);
            sums[r][c] = MultiplyAdd(a, b, sums[r][c]);
          }
        }
      };
      long k = 0;
      for (; k + kLanes <= sizes.depth; k += kLanes) add(k, kLanes);
      if (k < sizes.depth) add(k, sizes.depth - k);
#pragma GCC unroll 4
      for (long r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
        for (long c = 0; c < kColumns; ++c) {
          result[row_at(r) * sizes.result_row_stride + column_at(c)] = SumOfLanes(sums[r][c])[0];
        }
      }
    }
  }
}

// For operands that are both dense along the depth.
[[gnu::noipa]] void MultiplyByDots(const Real* left, const Real* right,
                                   Real* result, const ProductSizes& sizes,
                                   const Epilogue& epilogue, Chunk chunk) {
  const Range columns = chunk.Of(sizes.columns, kLanes);
  if (sizeof(Vector) == 64 && sizes.rows > 2) {
    DotMicroTiles<4>(left, right, result, sizes, columns);
  } else if (sizes.rows > 1) {
    DotMicroTiles<2>(left, right, result, sizes, columns);
  } else {
    DotMicroTiles<1>(left, right, result, sizes, columns);
  }
  epilogue({0, sizes.rows}, columns);
}

// For a dense right operand, and a product that never adds and is too rare to pay for packing.
constexpr Microkernel kDotMicrokernel = {
    4, [](const Strips& a, const Panels& b, long depth, const Sums& to, Prefetcher&) {
      MultiplyByDots(a.first, b.first, to.first,
                     {to.rows, to.columns, depth, a.row_stride, 1, 1, depth, to.row_stride}, {}, kWhole);
    }};
const Microkernels kDotMicrokernels = {0, kDotMicrokernel, {}};
