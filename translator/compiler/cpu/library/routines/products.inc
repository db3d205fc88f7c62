// Matrix products. Strides count elements.

constexpr long kNearElements = 1 << 14;  // Further apart, the rows of a block evict each other.

// The right operand was packed ahead of time if it has no strides.
INLINE Blocking ChooseBlocking(const Real* right, const ProductSizes& sizes,
                               const Product& product) {
  constexpr long kSomeRows = 128;
  constexpr long kNarrowBytes = 512;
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
