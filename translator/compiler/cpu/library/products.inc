// Matrix products. Strides count elements.
//
// A *micro-tile* of the result is summed in registers, from a *strip* of the left operand's rows
// and a *panel* of the right one's columns. A strip stays in the first-level cache while it meets
// each panel of a *block*, which stays in the second.

constexpr long kBlockElements = kBlockBytes / sizeof(Real);

struct ProductSizes {
  long rows, columns, depth;
  long left_row_stride, left_column_stride, right_row_stride, right_column_stride;
  long result_row_stride;
};

// An operand of a micro-tile. `step` leads along the depth.
struct Strip {
  const Real* first;
  long step, row_stride;
};

struct Panel {
  const Real* first;
  long step;
};

// Only these rows and columns of a micro-tile are wanted.
struct MicroTileTarget {
  Real* first;
  long row_stride, first_row, rows, columns;
  bool adds;
};

[[gnu::noipa, gnu::unused]] static void StorePartOfMicroTile(const Vector* sums, long vectors,
                                                             const MicroTileTarget& target) {
  for (long r = target.first_row; r < target.rows; ++r) {
    for (long v = 0; v < vectors && v * kLanes < target.columns; ++v) {
      Real* const c = target.first + r * target.row_stride + v * kLanes;
      const long count = target.columns - v * kLanes;
      Store(c, target.adds ? Load(c, count) + sums[r * vectors + v] : sums[r * vectors + v], count);
    }
  }
}

template <long kRows, long kVectors>
INLINE void MultiplyMicroTile(Strip a, Panel b, long depth, const MicroTileTarget& target) {
  Vector sums[kRows][kVectors] = {};
#pragma GCC unroll 2
  for (long k = depth; k > 0; --k, a.first += a.step, b.first += b.step) {
    Vector factors[kVectors];
#pragma GCC unroll 8
    for (long v = 0; v < kVectors; ++v) factors[v] = Load(b.first + v * kLanes, kLanes);
#pragma GCC unroll 8
    for (long r = 0; r < kRows; ++r) {
      const Vector scale = Splat(a.first[r * a.row_stride]);
#pragma GCC unroll 8
      for (long v = 0; v < kVectors; ++v) sums[r][v] = MultiplyAdd(scale, factors[v], sums[r][v]);
    }
  }
  const auto for_each_sum = [&](auto visit) __attribute__((always_inline)) {
#pragma GCC unroll 32
    for (long i = 0; i < kRows * kVectors; ++i) {
      visit(i, target.first + i / kVectors * target.row_stride + i % kVectors * kLanes,
            sums[i / kVectors][i % kVectors]);
    }
  };
  // A strip that was moved back may store its first rows again, but not add them.
  if ((target.first_row > 0 && target.adds) || target.rows < kRows ||
      target.columns < kVectors * kLanes) {
    Vector spilled[kRows * kVectors];
    for_each_sum([&](long i, Real*, Vector sum) { spilled[i] = sum; });
    StorePartOfMicroTile(spilled, kVectors, MicroTileTarget{target});
  } else if (target.adds) {
    for_each_sum([](long, Real* c, Vector sum) { Store(c, Load(c, kLanes) + sum, kLanes); });
  } else {
    for_each_sum([](long, Real* c, Vector sum) { Store(c, sum, kLanes); });
  }
}

// Lays columns of the right operand out as dense panels. The last is padded with zeros, since a
// stray subnormal number would be slow.
[[gnu::noipa, gnu::unused]] static void PackPanels(const Real* right, Real* panels, long columns,
                                                   long depth, long width,
                                                   const ProductSizes& sizes) {
  if (columns % width != 0) Fill(panels + columns / width * width * depth, width * depth, Splat(0));
  if (sizes.right_column_stride != 1) {
    for (long column = 0; column < columns; column += width) {
      Transpose(right + column * sizes.right_column_stride, panels + column * depth,
                Least(width, columns - column), depth, sizes.right_column_stride, width, kWhole);
    }
    return;
  }
  constexpr long kRowsAtOnce = 8;  // Each is a stream for the prefetcher.
  const long stride = sizes.right_row_stride;
  for (long k = 0; k < depth; k += kRowsAtOnce) {
    const long rows = Least(kRowsAtOnce, depth - k);
    for (long column = 0; column < columns; column += width) {
      for (long lane = 0; lane < Least(width, columns - column); lane += kLanes) {
        const Real* from = right + k * stride + column + lane;
        Real* to = panels + column * depth + k * width + lane;
        for (long i = 0; i < rows; ++i, from += stride, to += width) {
          Store(to, Load(from, columns - column - lane), kLanes);
        }
      }
    }
  }
}

// The last of the `rows` stands in for those that a strip lacks.
template <long kRows>
INLINE Strip PadStrip(Strip strip, long rows, long depth, Real* to) {
  for (long k = 0; k < depth; ++k, strip.first += strip.step) {
    for (long r = 0; r < kRows; ++r)
      to[k * kRows + r] = strip.first[Least(r, rows - 1) * strip.row_stride];
  }
  return {to, kRows, 1};
}

// For a transposed operand. Neighbouring strips share cache lines, so several are packed at once.
template <long kRows>
INLINE void PackStrips(Strip first, long strips, long depth, Real* to) {
  constexpr long kAhead = 16;  // The processor does not follow so long a step by itself.
  for (long k = 0; k < depth; ++k, first.first += first.step) {
    for (long i = 0; i < strips; ++i) {
      __builtin_prefetch(first.first + kAhead * first.step + i * kRows);
      __builtin_memcpy(to + (i * depth + k) * kRows, first.first + i * kRows, kRows * sizeof(Real));
    }
  }
}

// How a product is cut into blocks.
struct Blocking {
  long depth, columns;
  bool packs_right, packs_left;
};

// The workspace has room for a block, and for the strips that are packed at once. See tuning.h.
INLINE Blocking ChooseBlocking(const ProductSizes& sizes, long width) {
  constexpr long kFewRows = 16, kNear = 1 << 14, kPage = 1 << 10;
  const bool is_transposed = sizes.right_column_stride != 1;
  // The gradient of a narrow layer's weights. A block of both operands fits the first-level cache.
  constexpr long kShallowBlock = 256 / sizeof(Real), kNarrowBytes = 512;
  if (sizes.left_row_stride == 1 && !is_transposed &&
      Most(sizes.left_column_stride, sizes.right_row_stride) * sizeof(Real) <= kNarrowBytes) {
    return {kShallowBlock, kBlockElements / kShallowBlock / width * width, false, false};
  }
  const long passes = (sizes.depth + kDeepestBlock - 1) / kDeepestBlock;
  const long depth = (sizes.depth + passes - 1) / passes;
  const bool repays_strips = sizes.columns >= 3 * width || sizes.left_column_stride % kPage == 0;
  // Far apart, the rows of an operand would evict each other.
  return {
      depth, kBlockElements / depth / width * width,
      is_transposed || (sizes.rows > kFewRows && depth * sizes.right_row_stride > kNear),
      sizes.left_row_stride == 1 && repays_strips && depth * sizes.left_column_stride > kNear / 2};
}

template <long kRows, long kVectors>
INLINE void MultiplyBlock(const Real* left, const Real* right, Real* result,
                          const ProductSizes& sizes, long columns, long depth, bool adds,
                          const Blocking& blocking, Real* workspace) {
  constexpr long kWidth = kVectors * kLanes;
  const long in_place = blocking.packs_right ? 0 : columns / kWidth * kWidth;
  Real* const panels = workspace + kStripsAtOnce * kRows * kDeepestBlock;
  if (in_place < columns) {
    PackPanels(right + in_place, panels, columns - in_place, depth, kWidth, sizes);
  }
  const long rows = sizes.rows, result_stride = sizes.result_row_stride;
  for (long next_row = 0; next_row < rows; next_row += kRows) {
    // A strip that would pass the edge is moved back.
    const long row = Most(0, Least(next_row, rows - kRows));
    Strip strip = {left + row * sizes.left_row_stride, sizes.left_column_stride,
                   sizes.left_row_stride};
    if (rows < kRows) {
      strip = PadStrip<kRows>(strip, rows, depth, workspace);
    } else if (blocking.packs_left) {
      const long index = row < next_row ? 0 : row / kRows % kStripsAtOnce;
      if (index == 0)
        PackStrips<kRows>(strip, Least((rows - row) / kRows, kStripsAtOnce), depth, workspace);
      strip = {workspace + index * depth * kRows, kRows, 1};
    }
    for (long column = 0; column < columns; column += kWidth) {
      const Panel panel = column < in_place ? Panel{right + column, sizes.right_row_stride}
                                            : Panel{panels + (column - in_place) * depth, kWidth};
      Real* const micro_tile = result + row * result_stride + column;
      for (long r = 0; r < kRows && blocking.packs_right; ++r) {
        __builtin_prefetch(micro_tile + r * result_stride + kWidth - 1);
      }
      MultiplyMicroTile<kRows, kVectors>(
          strip, panel, depth,
          {micro_tile, result_stride, next_row - row, Least(kRows, rows), columns - column, adds});
    }
  }
}

// Narrows a product to a chunk of its rows or of its columns. False if that is empty.
template <long kRows, long kVectors>
INLINE bool TakeChunk(const Real*& left, const Real*& right, Real*& result, ProductSizes& sizes,
                      Chunk chunk) {
  // Rows stay with the thread that made them, unless packing all of `right` costs more.
  const bool divides_rows =
      sizes.rows >= 8 * kRows * chunk.count && 2 * sizes.rows >= sizes.columns;
  if (divides_rows || sizes.columns < kVectors * kLanes * chunk.count) {
    const auto [begin, end] = chunk.Of(sizes.rows);
    left += begin * sizes.left_row_stride;
    result += begin * sizes.result_row_stride;
    sizes.rows = end - begin;
  } else {
    const auto [begin, end] = chunk.Of(sizes.columns, kVectors * kLanes);
    right += begin * sizes.right_column_stride;
    result += begin;
    sizes.columns = end - begin;
  }
  return sizes.rows > 0;
}

template <long kRows, long kVectors>
[[gnu::noipa]] static void MultiplyByBlocks(const Real* left, const Real* right, Real* result,
                                            ProductSizes sizes, Real* workspace, Chunk chunk) {
  const Blocking blocking = ChooseBlocking(sizes, kVectors * kLanes);
  if (!TakeChunk<kRows, kVectors>(left, right, result, sizes, chunk)) return;
  for (long column = 0; column < sizes.columns; column += blocking.columns) {
    for (long k = 0; k < sizes.depth; k += blocking.depth) {
      MultiplyBlock<kRows, kVectors>(
          left + k * sizes.left_column_stride,
          right + k * sizes.right_row_stride + column * sizes.right_column_stride, result + column,
          sizes, Least(blocking.columns, sizes.columns - column),
          Least(blocking.depth, sizes.depth - k), k > 0, blocking, workspace);
    }
  }
}

// Reads a few whole rows of the right operand at a time, as memory delivers them fastest. The
// micro-tiles wait in the workspace, where their rows cannot evict each other.
template <long kRows, long kVectors>
[[gnu::noipa]] static void MultiplyByStreams(const Real* left, const Real* right, Real* result,
                                             ProductSizes sizes, Real* workspace, Chunk chunk) {
  if (!TakeChunk<kRows, kVectors>(left, right, result, sizes, chunk)) return;
  constexpr long kWidth = kVectors * kLanes, kStreams = 8;
  const long rows = (sizes.rows + kRows - 1) / kRows * kRows;
  const long span = kBlockElements / rows / kWidth * kWidth;
  Real* const strips = workspace + kBlockElements;
  for (long first = 0; first < sizes.columns; first += span) {
    const long columns = Least(span, sizes.columns - first);
    // A panel that would pass the edge is moved back.
    const auto place_of = [&](long column) {
      return Least(first + column, sizes.columns - kWidth);
    };
    for (long k = 0; k < sizes.depth; k += kStreams) {
      const long depth = Least(kStreams, sizes.depth - k);
      for (long row = 0; row < rows; row += kRows) {
        PadStrip<kRows>({left + row * sizes.left_row_stride + k * sizes.left_column_stride,
                         sizes.left_column_stride, sizes.left_row_stride},
                        sizes.rows - row, depth, strips + row * kStreams);
      }
      Real* micro_tile = workspace;
      for (long column = 0; column < columns; column += kWidth) {
        const Panel panel = {right + k * sizes.right_row_stride + place_of(column),
                             sizes.right_row_stride};
        for (long row = 0; row < rows; row += kRows, micro_tile += kRows * kWidth) {
          MultiplyMicroTile<kRows, kVectors>({strips + row * kStreams, kRows, 1}, panel, depth,
                                             {micro_tile, kWidth, 0, kRows, kWidth, k > 0});
        }
      }
    }
    for (long column = 0; column < columns; column += kWidth) {
      StorePartOfMicroTile(
          (const Vector*)(workspace + column * rows), kVectors,
          {result + place_of(column), sizes.result_row_stride, 0, sizes.rows, kWidth});
    }
  }
}

// Does a chunk of the rows or of the columns. The order of a sum does not depend on the chunk.
template <long kRows, long kVectors>
INLINE void Multiply(const Real* left, const Real* right, Real* result, const ProductSizes& sizes,
                     Real* workspace, Chunk chunk) {
  constexpr long kFewRows = 32, kWidestPanel = 128;
  const bool waits_for_memory =
      sizes.rows <= kFewRows && sizes.depth * sizes.columns >= kBlockElements;
  if (waits_for_memory && sizes.right_column_stride == 1 && sizes.columns >= kWidestPanel) {
    return MultiplyByStreams<kRows, kVectors>(left, right, result, sizes, workspace, chunk);
  }
  MultiplyByBlocks<kRows, kVectors>(left, right, result, sizes, workspace, chunk);
}

// For a number of rows that varies from call to call.
template <long kRows, long kVectors>
INLINE void MultiplyAnyRows(const Real* left, const Real* right, Real* result,
                            const ProductSizes& sizes, Real* workspace, Chunk chunk) {
  if (sizes.rows <= 2) return Multiply<1, 4>(left, right, result, sizes, workspace, chunk);
  Multiply<kRows, kVectors>(left, right, result, sizes, workspace, chunk);
}

template <long kRows, long kVectors>
[[gnu::noipa]] static void MultiplyPanels(const Real* left, const Real* panels, Real* result,
                                          const ProductSizes& sizes, bool adds, Real* padded) {
  const long rows = sizes.rows, depth = sizes.depth;
  Strip first = {left, sizes.left_column_stride, sizes.left_row_stride};
  if (rows < kRows) first = PadStrip<kRows>(first, rows, depth, padded);
  for (long column = 0; column < sizes.columns; column += kVectors * kLanes) {
    for (long next_row = 0; next_row < rows; next_row += kRows) {
      const long row = Most(0, Least(next_row, rows - kRows));
      MultiplyMicroTile<kRows, kVectors>(
          {first.first + row * first.row_stride, first.step, first.row_stride},
          {panels + column * depth, kVectors * kLanes}, depth,
          {result + row * sizes.result_row_stride + column, sizes.result_row_stride, next_row - row,
           Least(kRows, rows), sizes.columns - column, adds});
    }
  }
}

struct Microkernel {
  long rows, columns;
  decltype(&MultiplyPanels<1, 1>) multiply;
};

template <long kRows, long kVectors>
constexpr Microkernel kMicrokernel = {kRows, kVectors* kLanes, MultiplyPanels<kRows, kVectors>};

// A right operand that is packed once for many left ones. The workspace holds it, and a strip.
// A microkernel without columns reads it where it lies.
struct PackedProduct {
  INLINE PackedProduct(const Real* right, const ProductSizes& sizes, Microkernel microkernel,
                       Real* workspace)
      : sizes(sizes),
        microkernel(microkernel),
        panels(microkernel.columns == 0 ? right : workspace),
        strip(workspace + (sizes.columns + microkernel.columns) * sizes.depth) {
    if (microkernel.columns == 0) return;
    PackPanels(right, workspace, sizes.columns, sizes.depth, microkernel.columns, sizes);
  }

  INLINE void Multiply(const Real* left, Real* result, bool adds) const {
    microkernel.multiply(left, panels, result, sizes, adds, strip);
  }

  ProductSizes sizes;
  Microkernel microkernel;
  const Real* panels;
  Real* strip;
};

// A micro-tile that passes the edge repeats the last row or column.
template <long kRows>
INLINE void DotMicroTiles(const Real* left, const Real* right, Real* result,
                          const ProductSizes sizes, Chunk chunk) {
  constexpr long kColumns = 4;
  for (auto [column, end] = chunk.Of(sizes.columns, kColumns); column < end; column += kColumns) {
    for (long row = 0; row < sizes.rows; row += kRows) {
      const auto row_at = [&](long r) { return Least(row + r, sizes.rows - 1); };
      const auto column_at = [&](long c) { return Least(column + c, end - 1); };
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
[[gnu::noipa, gnu::unused]] static void MultiplyByDots(const Real* left, const Real* right,
                                                       Real* result, const ProductSizes& sizes,
                                                       Chunk chunk) {
  if (sizeof(Vector) == 64 && sizes.rows > 2)
    return DotMicroTiles<4>(left, right, result, sizes, chunk);
  DotMicroTiles<2>(left, right, result, sizes, chunk);
}

// For a product that never adds to its result, and is too rare to pay for packing.
constexpr Microkernel kDotMicrokernel = {
    4, 0,
    [](const Real* left, const Real* right, Real* result, const ProductSizes& sizes, bool, Real*) {
      MultiplyByDots(left, right, result, sizes, kWhole);
    }};
