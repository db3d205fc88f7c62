// The operands of a plain matrix product, as blocks.inc takes them. Strides count elements.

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
