// What gathers and scatters do with each row.

template <typename Element>
INLINE void Clear(Element* to, long size) {
  for (long i = 0; i < size; i += kLanes) Store(to + i, decltype(LoadOne(to)){}, size - i);
}

// The processor follows a long row by itself.
template <typename Element>
INLINE void PrefetchRow(const Element* row, long size) {
  constexpr long kLine = 64 / sizeof(Element), kMostLines = 4;
  for (long i = 0; i < Least(size, kMostLines * kLine); i += kLine) __builtin_prefetch(row + i);
}

// The ways to combine what a place holds with what comes to it. They take numbers or vectors.
constexpr auto kReplace = [](auto, auto x) __attribute__((always_inline)) { return x; };
constexpr auto kAdd = [](auto old, auto x) __attribute__((always_inline)) { return old + x; };
constexpr auto kRaise = [](auto old, auto x) __attribute__((always_inline)) {
  return old > x ? old : x;
};

// Some neighbours in a row.
template <typename Element, long kCount>
struct Piece {
  typedef Element Lanes [[gnu::vector_size(kCount * sizeof(Element))]];
  typedef Lanes Unaligned [[gnu::aligned(sizeof(Element)), gnu::may_alias]];

  INLINE Lanes From(const Element* row, long stride = 1) const {
    if (stride == 0) return *row - Lanes{};
    if (stride == 1) return *(const Unaligned*)(row + at);
    Lanes x;
    for (long i = 0; i < kCount; ++i) x[i] = row[(at + i) * stride];
    return x;
  }
  INLINE void Put(Element* row, Lanes x) const { *(Unaligned*)(row + at) = x; }

  long at;
};

// The end of a row takes narrower vectors. A masked one would reach into the next row, and a load
// that overlaps a masked store has to wait for it.
template <typename Element, long kCount = sizeof(Vector) / sizeof(Element), typename Visit>
INLINE void ForEachPiece(long size, Visit visit, long at = 0) {
  if constexpr (kCount * sizeof(Element) == sizeof(Vector)) {
#pragma GCC unroll 4
    for (; at + kCount <= size; at += kCount) visit(Piece<Element, kCount>{at});
  } else if (size & kCount) {
    visit(Piece<Element, kCount>{at});
    at += kCount;
  }
  if constexpr (kCount > 1) ForEachPiece<Element, kCount / 2>(size, visit, at);
}

template <typename Combine, typename Element>
INLINE void MoveRow(Combine combine, const Element* from, Element* to, long size) {
  ForEachPiece<Element>(
      size, [&](auto piece) __attribute__((always_inline)) {
        piece.Put(to, combine(piece.From(to), piece.From(from)));
      });
}

INLINE void AddWeightedRow(const Real* from, const Real* weights, long weight_stride, Real* to,
                           long size) {
  ForEachPiece<Real>(
      size, [&](auto piece) __attribute__((always_inline)) {
        piece.Put(to, piece.From(to) + piece.From(from) * piece.From(weights, weight_stride));
      });
}

// Lanes of one row, whose elements are `stride` apart.
INLINE Vector LoadAlong(const Real* row, long stride, long at, long count) {
  if (stride == 0) return LoadOne(row);
  return stride == 1 ? Load(row + at, count) : Gather(row + at * stride, stride, count);
}

INLINE Real DotOfRows(const Real* a, long a_stride, const Real* b, long b_stride, long size) {
  Vector sum = {};
#pragma GCC unroll 4
  for (long i = 0; i < size; i += kLanes) {
    const long count = size - i;
    const Vector more =
        MultiplyAdd(LoadAlong(a, a_stride, i, count), LoadAlong(b, b_stride, i, count), sum);
    sum = FirstLanes(more, count, sum);
  }
  return SumOfLanes(sum)[0];
}

// Each lane has an index of its own, which counts in `step`s from the lane's place in the table.
template <typename Element>
INLINE Vector LookUp(const Element* table, long stride, const long* indices, long index_stride,
                     long step, long count) {
  const auto at = [&](long i) __attribute__((always_inline)) {
    return table[i * stride + indices[i * index_stride] * step];
  };
  Vector x = {};
  if (count >= kLanes) {
#pragma GCC unroll 16
    for (long i = 0; i < kLanes; ++i) x[i] = at(i);
  } else {
    for (long i = 0; i < count; ++i) x = kPlace == (int)i ? Splat(at(i)) : x;
  }
  return x;
}
