// Transposition. Strides count elements.

// Within each group of four lanes, interleaves runs of `kRun` lanes from one half of a and b.
template <int kRun, int kHalf>
INLINE Vector ZipInFours(Vector a, Vector b) {
  constexpr Bits kFromB = kPlace / kRun % 2 * (int)kLanes;
  return Shuffled(
      a, b,
      kPlace / 4 * 4 + 2 * kHalf + kPlace % 4 / 2 * (2 - kRun) + kPlace % 2 * (kRun - 1) + kFromB);
}

// First the squares of four by four, since shuffles are cheap within those, then their places.
INLINE void TransposeSquare(Vector (&rows)[kLanes]) {
#pragma GCC unroll 4
  for (long i = 0; i < kLanes; i += 4) {
    const Vector low[] = {ZipInFours<1, 0>(rows[i], rows[i + 1]),
                          ZipInFours<1, 0>(rows[i + 2], rows[i + 3])};
    const Vector high[] = {ZipInFours<1, 1>(rows[i], rows[i + 1]),
                           ZipInFours<1, 1>(rows[i + 2], rows[i + 3])};
    rows[i] = ZipInFours<2, 0>(low[0], low[1]);
    rows[i + 1] = ZipInFours<2, 1>(low[0], low[1]);
    rows[i + 2] = ZipInFours<2, 0>(high[0], high[1]);
    rows[i + 3] = ZipInFours<2, 1>(high[0], high[1]);
  }
  constexpr Bits kEvenFours = kPlace / 4 * 8 + kPlace % 4;
#pragma GCC unroll 2
  for (long round = 4; round < kLanes; round *= 2) {
    Vector dealt[kLanes];
#pragma GCC unroll 8
    for (long i = 0; i < kLanes / 2; ++i) {
      const long first = i / 4 * 8 + i % 4;
      dealt[i] = Shuffled(rows[first], rows[first + 4], kEvenFours);
      dealt[i + kLanes / 2] = Shuffled(rows[first], rows[first + 4], kEvenFours + 4);
    }
#pragma GCC unroll 16
    for (long i = 0; i < kLanes; ++i) rows[i] = dealt[i];
  }
}

// The last row stands in for those that are missing.
INLINE void TransposeBlock(const Real* from, Real* to, long rows, long columns, long from_stride,
                           long to_stride) {
  Vector square[kLanes];
#pragma GCC unroll 16
  for (long i = 0; i < kLanes; ++i)
    square[i] = Load(from + Least(i, rows - 1) * from_stride, columns);
  TransposeSquare(square);
#pragma GCC unroll 16
  for (long i = 0; i < kLanes; ++i) {
    if (i < columns) Store(to + i * to_stride, square[i], rows);
  }
}

[[gnu::noipa]] void Transpose(const Real* from, Real* to, long rows,
                              long columns, long from_stride, long to_stride,
                              Chunk chunk) {
  if (2 * rows <= kLanes) {  // Most lanes would idle, and masked stores can be slow.
    auto [column, end] = chunk.Of(columns, kLanes);
    // In a dense result, each store passes the end of its column, and the next one mends that.
    for (; to_stride == rows && column + 2 * kLanes <= end; column += kLanes) {
      Vector square[kLanes] = {};
#pragma GCC unroll 8
      for (long i = 0; i < kLanes / 2; ++i)
        square[i] = Load(from + Least(i, rows - 1) * from_stride + column, kLanes);
      TransposeSquare(square);
#pragma GCC unroll 16
      for (long i = 0; i < kLanes; ++i) Store(to + (column + i) * rows, square[i], kLanes);
    }
    for (; column < end; ++column) {
      for (long row = 0; row < rows; ++row)
        to[column * to_stride + row] = from[row * from_stride + column];
    }
    return;
  }
  for (auto [row, end] = chunk.Of(rows, kLanes); row < end; row += kLanes) {
    for (long column = 0; column < columns; column += kLanes) {
      const Real* const source = from + row * from_stride + column;
      Real* const target = to + column * to_stride + row;
      if (rows - row >= kLanes && columns - column >= kLanes) {
        TransposeBlock(source, target, kLanes, kLanes, from_stride, to_stride);
      } else {
        TransposeBlock(source, target, rows - row, columns - column, from_stride, to_stride);
      }
    }
  }
}
