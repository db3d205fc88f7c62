// Products of a few rows with a large right operand, which comes from memory and is used once.

// With few rows a product waits for memory, which delivers a few long streams fastest. So this
// reads some whole rows of a large right operand at a time. For one row of the left, each comes
// from a *band* of its own; more rows would then lose more on their scattered elements than they
// gain.
INLINE void MultiplyByStreams(const Real* left, const Real* right, const ProductSizes& sizes,
                              const Product& product) {
  const long width = product.microkernels.width, stride = sizes.right_row_stride;
  const bool has_bands = sizes.rows == 1;
  const long streams = has_bands ? 4 : sizes.rows <= 4 ? 8 : 16;
  // It is odd, or the bands would start in the same sets of a cache.
  const long band = has_bands ? DivideRoundingUp(sizes.depth, streams) | 1 : 1;
  const long first = product.columns.begin, end = product.columns.end;
  const Range rest = {end - product.columns.size() % width, end};
  for (long k = 0; k < (has_bands ? Least(band, sizes.depth) : sizes.depth);
       k += has_bands ? 1 : streams) {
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
      kernel.multiply({left + rows.begin * row_stride + k * step, band * step, row_stride,
                       kernel.rows * row_stride},
                      {some.first + first, some.row_stride, width, product.workspace}, depth,
                      {product.result + rows.begin * product.row_stride + first, rows.size(),
                       end - first, product.row_stride, k > 0},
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
  Strips strip = {left + product.rows.begin * sizes.left_row_stride, sizes.left_column_stride,
                  sizes.left_row_stride};
  if (microkernels.rounding)
    strip = microkernels.rounding->strips(strip, product.workspace, rows, kernel.rows, sizes.depth);
  Prefetcher none;
  for (auto [column, end] = product.columns; column < end; column += kStreams * width) {
    const long columns = Least(kStreams * width, end - column);
    for (long k = 0; k < depth; k += turn) {
      kernel.multiply({strip.first + k * strip.step, strip.step, strip.row_stride},
                      {right + column * depth + k * width, width, width * depth},
                      Least(turn, depth - k),
                      {product.result + product.rows.begin * product.row_stride + column, rows,
                       columns, product.row_stride, k > 0},
                      none);
    }
  }
  product.epilogue(product.rows, product.columns);
}

// A micro-tile that asks for a line of memory in each step, and may leave a dense copy of its
// panel. Both hide behind the arithmetic.
template <long kRows, bool kCopies>
[[gnu::noipa]] static void MultiplyInPassing(const Real* strip, long row_stride, const Real* panel,
                                             long panel_step, Real* copy, long depth,
                                             const Sums& to, const char* ahead, long ahead_step) {
  const Real* rows[kRows];
#pragma GCC unroll 8
  for (long r = 0; r < kRows; ++r) rows[r] = strip + Least(r, to.rows - 1) * row_stride;
  const auto beside = [&](const Vector* factors) __attribute__((always_inline)) {
    __builtin_prefetch(ahead);
    ahead += ahead_step;
    if (!kCopies) return;
    Store(copy, factors[0], kLanes);
    Store(copy + kLanes, factors[1], kLanes);
    copy += 2 * kLanes;
  };
  Prefetcher none;
  MultiplyMicroTile<kRows, 2, PlainArithmetic>(rows, {strip, 1}, kCopies ? panel : copy,
                                               kCopies ? panel_step : 2 * kLanes, depth, to, none,
                                               beside);
}

constexpr long kTallestStrip = 6;

// For a few strips, a pass that only packs would take a fifth of the time. So the first strip packs
// each panel as it multiplies, and the others find that in the first-level cache.
INLINE void MultiplyWhilePacking(const Real* left, const RightMatrix& right, long left_row_stride,
                                 const Product& product) {
  constexpr long kWidth = 2 * kLanes, kShortest = 4, kPage = 4096 / sizeof(Real);
  static constexpr decltype(&MultiplyInPassing<4, true>) kKernels[][2] = {
      {MultiplyInPassing<4, false>, MultiplyInPassing<4, true>},
      {MultiplyInPassing<5, false>, MultiplyInPassing<5, true>},
      {MultiplyInPassing<6, false>, MultiplyInPassing<6, true>}};
  const long strips = DivideRoundingUp(product.rows.size(), kTallestStrip);
  const long height = product.rows.size() / strips, taller = product.rows.size() % strips;
  const Blocking blocking = {kShallowBlock, EvenPart(product.columns.size(), kPage, kWidth)};
  for (auto [first, end] = product.columns; first < end; first += blocking.columns) {
    const Range columns = {first, Least(first + blocking.columns, end)};
    for (long k = 0; k < product.depth; k += blocking.depth) {
      const Range depth = {k, Least(k + blocking.depth, product.depth)};
      Prefetcher next = SourceOfNext(right, columns, depth, product, blocking);
      next.SpreadOver(strips * DivideRoundingUp(columns.size(), kWidth), 1);
      const long ahead_step = DivideRoundingUp(next.turn_bytes, blocking.depth);
      for (long column = columns.begin; column < columns.end; column += kWidth) {
        const long width = Least(kWidth, columns.end - column);
        if (width < kWidth) right.Pack({column, columns.end}, depth, kWidth, product.workspace);
        for (long strip = 0, row = product.rows.begin; strip < strips; ++strip) {
          const long rows = height + (strip < taller);
          const bool asks = next.runs > 0;
          kKernels[Most(rows, kShortest) - kShortest][strip == 0 && width == kWidth](
              left + row * left_row_stride + k, left_row_stride,
              right.first + k * right.row_stride + column, right.row_stride, product.workspace,
              depth.size(),
              {product.result + row * product.row_stride + column, rows, width, product.row_stride,
               k > 0},
              next.run + next.at, asks ? ahead_step : 0);
          if (asks) next.Skip();
          row += rows;
        }
      }
    }
    product.epilogue(product.rows, columns);
  }
}

// Returns whether one of those suits the product.
[[gnu::noipa]] static bool MultiplyFewRows(const Real* left, const Real* right,
                                           const ProductSizes& sizes, const Product& product) {
  const Microkernels& microkernels = product.microkernels;
  if (sizes.depth * sizes.columns < kBlockElements) return false;
  const bool has_long_rows = sizes.right_column_stride == 1 && !microkernels.rounding;
  // Its micro-tiles suit the registers of AVX2.
  if (sizeof(Vector) == 32 && has_long_rows && sizes.left_column_stride == 1 &&
      sizes.rows > kTallestStrip && sizes.rows <= kMostStreamingRows) {
    MultiplyWhilePacking(left, {right, sizes.right_row_stride, 1}, sizes.left_row_stride, product);
    return true;
  }
  if (sizes.rows > kFewRows) return false;
  if (has_long_rows) {
    MultiplyByStreams(left, right, sizes, product);
    return true;
  }
  const bool is_packed = sizes.right_row_stride == 0 && sizes.right_column_stride == 0;
  // The workspace must hold the rounded strip.
  if (!is_packed || sizes.rows > Least(microkernels.shorter.rows, 4) ||
      8 * sizes.depth > kBlockElements)
    return false;
  MultiplyByPanels(left, right, sizes, product);
  return true;
}
