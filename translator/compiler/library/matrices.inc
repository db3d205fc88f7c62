// Transposition, and products of matrices that are not worth packing. Strides count elements.

INLINE void TransposeSquare(Vector (&rows)[kLanes]) {
  constexpr Integers kZip = (kLane >> 1) + (kLane & 1) * (int)kLanes;
#pragma GCC unroll 4
  for (long round = 1; round < kLanes; round *= 2) {
    Vector zipped[kLanes];
#pragma GCC unroll 8
    for (long i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = __builtin_shuffle(rows[i], rows[i + kLanes / 2], kZip);
      zipped[2 * i + 1] = __builtin_shuffle(rows[i], rows[i + kLanes / 2], kZip + (int)kLanes / 2);
    }
#pragma GCC unroll 16
    for (long i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

// `from` has the rows and columns.
[[gnu::noipa, gnu::unused]] static void Transpose(const float* from, float* to, long rows,
                                                  long columns, long from_stride, long to_stride,
                                                  long part, long parts) {
  for (auto [row, end] = ShareOf(rows, kLanes, part, parts); row < end; row += kLanes) {
    for (long column = 0; column < columns; column += kLanes) {
      Vector square[kLanes];
#pragma GCC unroll 16
      for (long i = 0; i < kLanes; ++i) {
        square[i] = Load(from + Least(row + i, rows - 1) * from_stride + column, columns - column);
      }
      TransposeSquare(square);
#pragma GCC unroll 16
      for (long i = 0; i < kLanes; ++i) {
        if (column + i < columns) Store(to + (column + i) * to_stride + row, square[i], rows - row);
      }
    }
  }
}

struct ProductSizes {
  long rows, columns, depth;
  long left_row_stride, left_column_stride, right_row_stride, result_row_stride;
};

// Computes tiles of kRows by kVectors in registers. A tile or vector that would pass the edge is
// moved back and repeats some work, so only a result that may be narrower than one vector needs
// masks.
template <long kRows, long kVectors, bool kIsNarrow, bool kAdds>
INLINE void MultiplyOnePass(const float* left, const float* right, float* result, long depth,
                            const ProductSizes sizes) {
  const long count = kIsNarrow ? sizes.columns : kLanes;
  const long width = Least(kVectors * kLanes, sizes.columns);
  const auto offset = [&](long v) {
    return v + 1 < kVectors || kIsNarrow ? v * kLanes : width - kLanes;
  };
  for (long next_column = 0; next_column < sizes.columns; next_column += width) {
    const long column = Least(next_column, sizes.columns - width);
    for (long next_row = 0; next_row < sizes.rows; next_row += kRows) {
      const long row = Least(next_row, sizes.rows - kRows);
      const float* a = left + row * sizes.left_row_stride;
      const float* b = right + column;
      Vector sums[kRows][kVectors] = {};
      for (long k = depth; k > 0; --k) {
        Vector factors[kVectors];
#pragma GCC unroll 8
        for (long v = 0; v < kVectors; ++v) factors[v] = Load(b + offset(v), count);
#pragma GCC unroll 8
        for (long r = 0; r < kRows; ++r) {
          const Vector scale = Splat(a[r * sizes.left_row_stride]);
#pragma GCC unroll 8
          for (long v = 0; v < kVectors; ++v)
            sums[r][v] = MultiplyAdd(scale, factors[v], sums[r][v]);
        }
        a += sizes.left_column_stride;
        b += sizes.right_row_stride;
      }
#pragma GCC unroll 8
      for (long r = 0; r < kRows; ++r) {
        if (kAdds && row + r < next_row) continue;
        float* c = result + (row + r) * sizes.result_row_stride + column;
#pragma GCC unroll 8
        for (long v = 0; v < kVectors; ++v) {
          if (kAdds) {
            const int repeated = Most(next_column - column, v * kLanes) - offset(v);
            sums[r][v] = Load(c + offset(v), count) + (kLane < repeated ? Splat(0) : sums[r][v]);
          }
          Store(c + offset(v), sums[r][v], count);
        }
      }
    }
  }
}

// A deep product takes several passes, so that the part of `right` in use stays in the cache.
template <long kRows, long kVectors, bool kIsNarrow, bool kIsDeep>
[[gnu::noipa]] static void Multiply(const float* left, const float* right, float* result,
                                    const ProductSizes& sizes) {
  for (long row = 0; kIsDeep && row < sizes.rows; ++row) {
    Fill(result + row * sizes.result_row_stride, sizes.columns, Splat(0));
  }
  const long pass = kIsDeep && sizes.depth > 1024 ? 96 : sizes.depth;
  for (long k = 0; k < sizes.depth; k += pass) {
    MultiplyOnePass<kRows, kVectors, kIsNarrow, kIsDeep>(left + k * sizes.left_column_stride,
                                                         right + k * sizes.right_row_stride, result,
                                                         Least(pass, sizes.depth - k), sizes);
  }
}

// Falls back to smaller tiles where the sizes of a call are too small for this one.
template <long kRows, long kVectors, bool kIsNarrow, bool kIsDeep, bool kAnyRows, bool kAnyColumns>
INLINE void MultiplyAnySize(const float* left, const float* right, float* result,
                            const ProductSizes& sizes) {
  if constexpr (kAnyRows && kRows > 1) {
    if (sizes.rows < kRows) {
      return MultiplyAnySize<(kRows > 2 && !kAnyColumns ? 2 : 1), kVectors, kIsNarrow, kIsDeep,
                             true, kAnyColumns>(left, right, result, sizes);
    }
  }
  if constexpr (kAnyColumns) {
    if (sizes.columns < kVectors * kLanes) {
      return Multiply<kRows, 1, true, kIsDeep>(left, right, result, sizes);
    }
  }
  Multiply<kRows, kVectors, kIsNarrow, kIsDeep>(left, right, result, sizes);
}

// Does a share of the rows, or of the columns if the rows are few.
template <long kRows, long kVectors, bool kIsNarrow, bool kIsDeep, bool kAnyRows, bool kAnyColumns>
INLINE void MultiplyShare(const float* left, const float* right, float* result, ProductSizes sizes,
                          long part, long parts) {
  if (sizes.rows >= 8 * kRows * parts || sizes.columns < kVectors * kLanes * parts) {
    const auto [begin, end] = ShareOf(sizes.rows, kRows, part, parts);
    left += begin * sizes.left_row_stride;
    result += begin * sizes.result_row_stride;
    sizes.rows = end - begin;
  } else {
    const auto [begin, end] = ShareOf(sizes.columns, kVectors * kLanes, part, parts);
    right += begin;
    result += begin;
    sizes.columns = end - begin;
  }
  if (sizes.rows == 0 || sizes.columns == 0) return;
  MultiplyAnySize<kRows, kVectors, kIsNarrow, kIsDeep, kAnyRows, kAnyColumns>(left, right, result,
                                                                              sizes);
}

// A tile that passes the edge repeats the last row or column.
template <long kRows>
INLINE void DotTiles(const float* left, const float* right, float* result, const ProductSizes sizes,
                     long part, long parts) {
  constexpr long kColumns = 4;
  for (auto [column, end] = ShareOf(sizes.columns, kColumns, part, parts); column < end;
       column += kColumns) {
    for (long row = 0; row < sizes.rows; row += kRows) {
      const auto row_at = [&](long r) { return Least(row + r, sizes.rows - 1); };
      const auto column_at = [&](long c) { return Least(column + c, end - 1); };
      Vector sums[kRows][kColumns] = {};
      const auto add = [&](long k, long count) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (long c = 0; c < kColumns; ++c) {
          const Vector b = Load(right + column_at(c) * sizes.right_row_stride + k, count);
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

// For operands that are both dense along the depth. `right_row_stride` leads from one column of the
// right operand to the next.
[[gnu::noipa, gnu::unused]] static void MultiplyByDots(const float* left, const float* right,
                                                       float* result, const ProductSizes& sizes,
                                                       long part, long parts) {
  if (kLanes == 16 && sizes.rows > 2) return DotTiles<4>(left, right, result, sizes, part, parts);
  DotTiles<2>(left, right, result, sizes, part, parts);
}
