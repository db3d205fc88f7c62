// What gathers and scatters do with each row.

// Lanes of one row, whose elements are `stride` apart.
INLINE Vector LoadAlong(const float* row, long stride, long at, long count) {
  if (stride == 0) return LoadOne(row);
  return stride == 1 ? Load(row + at, count) : Gather(row + at * stride, stride, count);
}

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

template <typename Combine, typename Element>
INLINE void MoveRow(Combine combine, const Element* from, Element* to, long size) {
#pragma GCC unroll 4
  for (long i = 0; i < size; i += kLanes) {
    Store(to + i, combine(Load(to + i, size - i), Load(from + i, size - i)), size - i);
  }
}

INLINE void AddWeightedRow(const float* from, const float* weights, long weight_stride, float* to,
                           long size) {
#pragma GCC unroll 4
  for (long i = 0; i < size; i += kLanes) {
    const long count = size - i;
    const Vector weight = LoadAlong(weights, weight_stride, i, count);
    Store(to + i, MultiplyAdd(Load(from + i, count), weight, Load(to + i, count)), count);
  }
}

INLINE float DotOfRows(const float* a, long a_stride, const float* b, long b_stride, long size) {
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
