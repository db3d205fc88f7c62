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
                                                  long columns, long from_stride, long to_stride) {
  for (long column = 0; column < columns; column += kLanes) {
    for (long row = 0; row < rows; row += kLanes) {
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
// moved back and repeats some work, so only a result narrower than one vector needs masks.
template <long kRows, long kVectors, bool kIsNarrow>
[[gnu::noipa]] static void Multiply(const float* left, const float* right, float* result,
                                    const ProductSizes& given) {
  const ProductSizes sizes = given;
  const long count = kIsNarrow ? sizes.columns : kLanes;
  const long width = Least(kVectors * kLanes, sizes.columns);
  const long last_offset = kIsNarrow ? 0 : width - kLanes;
  for (long next_column = 0; next_column < sizes.columns; next_column += width) {
    const long column = Least(next_column, sizes.columns - width);
    for (long next_row = 0; next_row < sizes.rows; next_row += kRows) {
      const long row = Least(next_row, sizes.rows - kRows);
      const float* a = left + row * sizes.left_row_stride;
      const float* b = right + column;
      Vector sums[kRows][kVectors] = {};
      for (long k = sizes.depth; k > 0; --k) {
        Vector factors[kVectors];
#pragma GCC unroll 8
        for (long v = 0; v < kVectors; ++v) {
          factors[v] = Load(b + (v + 1 < kVectors ? v * kLanes : last_offset), count);
        }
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
        float* c = result + (row + r) * sizes.result_row_stride + column;
#pragma GCC unroll 8
        for (long v = 0; v < kVectors; ++v) {
          Store(c + (v + 1 < kVectors ? v * kLanes : last_offset), sums[r][v], count);
        }
      }
    }
  }
}
