// What a kernel needs to call the routines for transposition and matrix products. Those are in
// routines/, which is compiled once and linked in. Strides count elements.

// `from` has the rows and columns.
void Transpose(const Real* from, Real* to, long rows, long columns, long from_stride,
               long to_stride, Chunk chunk);

// Pointwise work on a finished part of a result, which is done while that is in the cache.
struct Epilogue {
  Epilogue() = default;
  template <typename Work>
  INLINE explicit Epilogue(const Work& work) : work(&work) {
    run = [](const void* work, Range rows, Range columns) {
      const Work copy = *(const Work*)work;  // No store can change this one.
      copy(rows, columns);
    };
  }

  INLINE void operator()(Range rows, Range columns) const {
    if (run) run(work, rows, columns);
  }

  const void* work = nullptr;
  void (*run)(const void* work, Range rows, Range columns) = nullptr;
};

// routines/microkernels.inc explains these.
struct Strips;
struct Panels;
struct Sums;
struct Prefetcher;
struct Rounding;
struct PlainArithmetic;

template <long kRows, long kVectors, typename Arithmetic>
void MultiplyStrips(const Strips& a, const Panels& b, long depth, const Sums& to,
                    Prefetcher& prefetcher);

struct Microkernel {
  long rows;
  decltype(&MultiplyStrips<1, 1, PlainArithmetic>) multiply;
};

// The last rows of a product go to a shorter microkernel, if that wastes less.
struct Microkernels {
  long width;
  Microkernel full, shorter;
  const Rounding* rounding;

  INLINE long RowsOfFull(long rows) const {
    const long rest = rows % full.rows;
    if (rest == 0 || rest > shorter.rows) return rows;
    return rows - rest - (rows > rest && rest + full.rows <= 2 * shorter.rows ? full.rows : 0);
  }

  // Calls `visit(rows, microkernel)` for groups of up to so many strips.
  template <typename Visitor>
  INLINE void ForEachGroup(Range rows, long strips, Visitor visit) const {
    const long split = rows.begin + RowsOfFull(rows.size());
    for (long row = rows.begin, end; row < rows.end; row = end) {
      const Microkernel& microkernel = row < split ? full : shorter;
      end = Least(row + strips * microkernel.rows, row < split ? split : rows.end);
      visit(Range{row, end}, microkernel);
    }
  }

  INLINE long PackedDepth(long depth) const { return rounding ? (depth + 1) / 2 : depth; }
};

template <typename Arithmetic>
constexpr const Rounding* kRoundingOf = nullptr;

template <long kRows, long kFewerRows, long kVectors, typename Arithmetic = PlainArithmetic>
constexpr Microkernels kMicrokernels = {kVectors * kLanes,
                                        {kRows, MultiplyStrips<kRows, kVectors, Arithmetic>},
                                        {kFewerRows, MultiplyStrips<kFewerRows, kVectors, Arithmetic>},
                                        kRoundingOf<Arithmetic>};
extern const Microkernels kDotMicrokernels;

struct ProductSizes {
  long rows, columns, depth;
  long left_row_stride, left_column_stride, right_row_stride, right_column_stride;
  long result_row_stride;
};

// If it `may_stream`, a few rows meet a large right operand as that lies in memory.
void Multiply(const Real* left, const Real* right, Real* result, const ProductSizes& sizes,
              const Microkernels& microkernels, const Epilogue& epilogue, Real* workspace,
              Chunk chunk, bool may_stream = false);
void MultiplyByDots(const Real* left, const Real* right, Real* result, const ProductSizes& sizes,
                    const Epilogue& epilogue, Chunk chunk);
void PackMatrix(const Real* from, Real* to, long depth, long columns, long width,
                const Rounding* rounding, Real* workspace);
