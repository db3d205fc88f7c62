// The innermost loops of matrix products. Strides count elements.
//
// A *micro-tile* of the result is summed in registers, from a *strip* of the left operand's rows
// and a *panel* of the right one's columns. A strip stays in the first-level cache while it meets
// each panel of a *block*, which stays in the second.

// In both, `step` leads along the depth, and `gap` to the next strip or panel.
struct Strips {
  const Real* first;
  long step, row_stride, gap;
  long run = 0, skip = 0;  // If set, the depth comes in runs, with so many elements between them.
                           // There is then no prefetcher.
};

struct Panels {
  const Real* first;
  long step, gap;
  const Real* padded;  // If set, it is packed, and stands in for a last panel that is not whole.
};

struct Sums {
  Real* first;
  long rows, columns, row_stride;
  bool adds;  // To what is there.
};

// Asks for some runs of memory, a few lines in each turn, so that they arrive during other work. A
// microkernel takes a turn for each kTurnDepth of each micro-tile. Longer bursts would stall it.
struct Prefetcher {
  static constexpr long kTurnDepth = 16;

  Prefetcher() = default;
  INLINE Prefetcher(const Real* first, long runs, long length, long stride)
      : run((const char*)first),
        runs(runs),
        run_bytes(length * sizeof(Real) + kCacheLineBytes),
        stride_bytes(stride * sizeof(Real)) {}

  INLINE void SpreadOver(long micro_tiles, long depth) {
    if (runs == 0) return;
    const long turns = Most(micro_tiles * DivideRoundingUp(depth, kTurnDepth) / runs, 1);
    turn_bytes = RoundUp(DivideRoundingUp(run_bytes, turns), kCacheLineBytes);
  }

  INLINE void Turn() {
    const long end = Least(at + turn_bytes, run_bytes);
    for (long i = at; i < end; i += kCacheLineBytes) __builtin_prefetch(run + i, 0, 2);
    Skip();
  }

  INLINE void Skip() {
    at += turn_bytes;
    if (at >= run_bytes) run += stride_bytes, at = 0, --runs;
  }

  const char* run = nullptr;
  long runs = 0, run_bytes = 0, stride_bytes = 0, turn_bytes = 0, at = 0;
};

// What rounds the operands of a product, if anything does. Each pair of neighbours along the depth
// then takes the room of one Real.
struct Rounding {
  void (*panel)(const Real* from, Real* to, long depth, long width);
  Strips (*strips)(const Strips& from, Real* to, long rows, long height, long depth);
};

// How a microkernel multiplies. See bfloat16.inc for the other way.
struct PlainArithmetic {
  INLINE static Vector AddProducts(const Real* a, Vector b, Vector sum) {
    return MultiplyAdd(Splat(*a), b, sum);
  }
};

[[gnu::noipa]] static void StoreNarrowMicroTile(const Vector* sums, long vectors,
                                                const Sums& to) {
  for (long r = 0; r < to.rows; ++r) {
    for (long v = 0; v * kLanes < to.columns; ++v) {
      Real* const c = to.first + r * to.row_stride + v * kLanes;
      const long count = to.columns - v * kLanes;
      Store(c, to.adds ? Load(c, count) + sums[r * vectors + v] : sums[r * vectors + v], count);
    }
  }
}

// The last of the strip's rows stands in for those that it lacks. `beside` sees each row of the panel.
template <long kRows, long kVectors, typename Arithmetic, typename Beside>
INLINE void MultiplyMicroTile(const Real* const (&rows)[kRows], const Strips& a, const Real* panel,
                              long panel_step, long depth, const Sums to,
                              Prefetcher& prefetcher, Beside beside) {
  Vector sums[kRows][kVectors] = {};
  const long step = a.step;
  for (long k = 0, part; depth > 0; depth -= part, k += a.skip) {
    part = a.run > 0 ? a.run : depth;
    if (prefetcher.runs > 0) prefetcher.Turn(), part = Least(part, Prefetcher::kTurnDepth);
#pragma GCC unroll 2
    for (long left = part; left > 0; --left, k += step, panel += panel_step) {
      Vector factors[kVectors];
#pragma GCC unroll 8
      for (long v = 0; v < kVectors; ++v) factors[v] = Load(panel + v * kLanes, kLanes);
      beside(factors);
#pragma GCC unroll 8
      for (long r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
        for (long v = 0; v < kVectors; ++v)
          sums[r][v] = Arithmetic::AddProducts(rows[r] + k, factors[v], sums[r][v]);
      }
    }
  }
  const auto for_each_sum = [&](auto visit) __attribute__((always_inline)) {
    Real* c = to.first;
#pragma GCC unroll 8
    for (long r = 0; r < kRows; ++r, c += to.row_stride) {
      if (r == to.rows) break;
#pragma GCC unroll 8
      for (long v = 0; v < kVectors; ++v) visit(r * kVectors + v, c + v * kLanes, sums[r][v]);
    }
  };
  if (to.columns < kVectors * kLanes) {
    Vector spilled[kRows * kVectors];
    for_each_sum([&](long i, Real*, Vector sum) { spilled[i] = sum; });
    StoreNarrowMicroTile(spilled, kVectors, Sums{to});
  } else if (to.adds) {
    for_each_sum([](long, Real* c, Vector sum) { Store(c, Load(c, kLanes) + sum, kLanes); });
  } else {
    for_each_sum([](long, Real* c, Vector sum) { Store(c, sum, kLanes); });
  }
}

template <long kRows, long kVectors, typename Arithmetic>
[[gnu::noipa]] void MultiplyStrips(const Strips& a, const Panels& b, long depth,
                                   const Sums& to, Prefetcher& prefetcher) {
  constexpr long kWidth = kVectors * kLanes;
  const Real* strip = a.first;
  for (long row = 0; row < to.rows; row += kRows, strip += a.gap) {
    const long count = Least(kRows, to.rows - row);
    const Real* rows[kRows];
#pragma GCC unroll 8
    for (long r = 0; r < kRows; ++r) rows[r] = strip + Least(r, count - 1) * a.row_stride;
    const Real* panel = b.first;
    Real* sums = to.first + row * to.row_stride;
    for (long left = to.columns; left > 0; left -= kWidth, panel += b.gap, sums += kWidth) {
      const bool is_padded = left < kWidth && b.padded;
      MultiplyMicroTile<kRows, kVectors, Arithmetic>(
          rows, a, is_padded ? b.padded : panel, is_padded ? kWidth : b.step, depth,
          {sums, count, left, to.row_stride, to.adds}, prefetcher, [](const Vector*) {});
    }
  }
}
