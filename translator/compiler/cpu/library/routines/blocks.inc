// Takes a product through the caches, whatever its operands are made from.
//
// A left operand has `StripsOf(rows, height, depth, room)`. A right one has `Pack(columns, depth,
// width, to)`, which lays a block out as dense panels, and `SourceOf(columns, depth)`.

// A part of a product's result, and the means to compute it.
struct Product {
  Real* result;
  long row_stride;
  Range rows, columns;
  long depth;
  const Microkernels& microkernels;
  const Epilogue& epilogue;
  Real* workspace;  // A block, strips, and rounded strips. See tuning.h.

  // Narrows it to a chunk of its rows or columns. The order of a sum does not depend on that.
  INLINE void Take(Chunk chunk) {
    // Rows stay with the thread that made them, unless packing all of the right operand costs more.
    const bool divides_rows =
        rows.end >= 8 * microkernels.full.rows * chunk.count && 2 * rows.end >= columns.end;
    if (chunk.lines > 0 || divides_rows || columns.end < microkernels.width * chunk.count) {
      rows = chunk.Of(rows.end);
    } else {
      columns = chunk.Of(columns.end, microkernels.width);
    }
  }
};

// How a product is cut into blocks.
struct Blocking {
  long depth, columns;
  // If set, the right operand is read here: packed ahead of time, or with rows this far apart.
  const Real* in_place = nullptr;
  long in_place_stride = 0;
  bool prefetches = true;
};

constexpr long kBlockElements = kBlockBytes / sizeof(Real);
constexpr long kShallowBlock = 256 / sizeof(Real);  // A depth.

// Equal parts of at most `most`, in multiples of `step`.
INLINE long EvenPart(long size, long most, long step) {
  return RoundUp(DivideRoundingUp(size, DivideRoundingUp(size, Most(most / step, 1) * step)), step);
}

// Runs of `size` elements. Each is followed by zeros, up to the end of its last vector.
INLINE void CopyRuns(const Real* from, long from_stride, Real* to, long to_stride, long runs,
                     long size) {
  const long pairs = size / (2 * kLanes) * (2 * kLanes);
  for (long i = 0; i < runs && pairs > 0; ++i) {
    for (long at = 0; at < pairs; at += 2 * kLanes) {
      Store(to + i * to_stride + at, Load(from + i * from_stride + at, kLanes), kLanes);
      Store(to + i * to_stride + at + kLanes, Load(from + i * from_stride + at + kLanes, kLanes), kLanes);
    }
  }
  const long whole = size / kLanes * kLanes;
  for (long i = 0; i < runs && pairs < whole; ++i)
    Store(to + i * to_stride + pairs, Load(from + i * from_stride + pairs, kLanes), kLanes);
  for (long i = 0; i < runs && whole < size; ++i)
    Store(to + i * to_stride + whole, LoadPart(from + i * from_stride + whole, size - whole), kLanes);
}

// Packs a whole right operand ahead of time. Each panel has its whole depth in one run.
template <typename Right>
INLINE void PackAhead(const Right& right, long columns, long depth, long block_depth,
                      const Microkernels& microkernels, Real* to, Real* workspace) {
  const long width = microkernels.width;
  for (long column = 0; column < columns; column += width) {
    for (long k = 0; k < depth; k += block_depth) {
      const Range part = {k, Least(k + block_depth, depth)};
      right.Pack({column, Least(column + width, columns)}, part, width,
                 microkernels.rounding ? workspace : to);
      if (microkernels.rounding) microkernels.rounding->panel(workspace, to, part.size(), width);
      to += microkernels.PackedDepth(part.size()) * width;
    }
  }
}

template <typename Right>
INLINE Panels PanelsOf(const Right& right, Range columns, Range depth, const Product& product,
                       const Blocking& blocking) {
  const Microkernels& microkernels = product.microkernels;
  const long width = microkernels.width, stride = blocking.in_place_stride;
  Real* const room = product.workspace;
  if (blocking.in_place && stride == 0) {
    const long whole = microkernels.PackedDepth(product.depth);
    return {blocking.in_place + columns.begin * whole + microkernels.PackedDepth(depth.begin) * width,
            width, width * whole};
  }
  const long unpacked = blocking.in_place ? columns.size() / width * width : 0;
  if (unpacked < columns.size())
    right.Pack({columns.begin + unpacked, columns.end}, depth, width, room);
  if (blocking.in_place)
    return {blocking.in_place + depth.begin * stride + columns.begin, stride, width, room};
  const long gap = width * microkernels.PackedDepth(depth.size());
  for (long i = 0; microkernels.rounding && i * width < columns.size(); ++i)
    microkernels.rounding->panel(room + i * width * depth.size(), room + i * gap, depth.size(), width);
  return {room, width, gap};
}

template <typename Right>
INLINE Prefetcher SourceOfNext(const Right& right, Range columns, Range depth,
                               const Product& product, const Blocking& blocking) {
  const long k = depth.end < product.depth ? depth.end : 0;
  depth = {k, Least(k + blocking.depth, product.depth)};
  if (k == 0) columns = {columns.end, Least(columns.end + blocking.columns, product.columns.end)};
  if (!blocking.prefetches || columns.size() == 0) return {};
  if (!blocking.in_place || blocking.in_place_stride != 0) return right.SourceOf(columns, depth);
  const Panels panels = PanelsOf(right, columns, depth, product, blocking);
  return {panels.first, DivideRoundingUp(columns.size(), panels.step),
          product.microkernels.PackedDepth(depth.size()) * panels.step, panels.gap};
}

// Their results fit the first-level cache beside the operands.
INLINE long StripsBetweenEpilogues(const Microkernels& microkernels, long columns) {
  constexpr long kElements = 8192 / sizeof(Real);
  return Least(Most(kElements / (microkernels.full.rows * columns), 1), kStripsAtOnce);
}

template <typename Left, typename Right>
INLINE void MultiplyBlock(const Left& left, const Right& right, Range columns, Range depth,
                          const Product& product, const Blocking& blocking) {
  const Microkernels& microkernels = product.microkernels;
  const long height = microkernels.full.rows;
  Real* const room = product.workspace + kBlockElements;
  Real* const rounded = room + kStripsElements;
  const Panels panels = PanelsOf(right, columns, depth, product, blocking);
  Prefetcher next = SourceOfNext(right, columns, depth, product, blocking);
  if (next.runs > 0) {
    next.SpreadOver(DivideRoundingUp(product.rows.size(), height) *
                    DivideRoundingUp(columns.size(), microkernels.width),
                    microkernels.PackedDepth(depth.size()));
  }
  const bool finishes = product.epilogue.run && depth.end == product.depth;
  const long strips = finishes ? StripsBetweenEpilogues(microkernels, columns.size()) : kStripsAtOnce;
  microkernels.ForEachGroup(product.rows, strips, [&](Range rows, const Microkernel& microkernel) {
    Strips group = left.StripsOf(rows, microkernel.rows, depth, room);
    if (microkernels.rounding) {
      group =
          microkernels.rounding->strips(group, rounded, rows.size(), microkernel.rows, depth.size());
    }
    const Sums sums = {product.result + rows.begin * product.row_stride + columns.begin,
                       rows.size(), columns.size(), product.row_stride, depth.begin > 0};
    microkernel.multiply(group, panels, microkernels.PackedDepth(depth.size()), sums, next);
    if (finishes) product.epilogue(rows, columns);
  });
}

template <typename Left, typename Right>
INLINE void MultiplyByBlocks(const Left& left, const Right& right, const Product& product,
                             const Blocking& blocking) {
  for (auto [column, end] = product.columns; column < end; column += blocking.columns) {
    for (long k = 0; k < product.depth; k += blocking.depth) {
      MultiplyBlock(left, right, {column, Least(column + blocking.columns, end)},
                    {k, Least(k + blocking.depth, product.depth)}, product, blocking);
    }
  }
}
