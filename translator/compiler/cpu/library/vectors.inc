// Vectors of the target's width. A `count` is how many lanes are in use; it may exceed kLanes.
// From here on the library is in a source once for each `Real`, float or double, that it uses.

constexpr long kLanes = LANES;

using Vector [[gnu::vector_size(kLanes * sizeof(Real))]] = Real;
using UnalignedVector
    [[gnu::vector_size(sizeof(Vector)), gnu::aligned(sizeof(Real)), gnu::may_alias]] = Real;
using Integers [[gnu::vector_size(kLanes * 4)]] = int;
using Bits = decltype(Vector{} < Vector{});  // Integers as wide as a Real.

constexpr Real kInfinity = __builtin_inff();
constexpr Real kNan = __builtin_nanf("");
#if LANES == 16
#define EACH_LANE \
  { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 }
#elif LANES == 8
#define EACH_LANE \
  { 0, 1, 2, 3, 4, 5, 6, 7 }
#else
#define EACH_LANE \
  { 0, 1, 2, 3 }
#endif
constexpr Integers kLane = EACH_LANE;
constexpr Bits kPlace = EACH_LANE;
#undef EACH_LANE

// Lane i is that of `a`, and then of `b`, which `picks[i]` counts to.
template <typename Lanes, typename Picks>
INLINE Lanes Shuffled(Lanes a, Lanes b, Picks picks) {
#if __clang__
  Lanes x;
#pragma unroll
  for (long i = 0; i < kLanes; ++i) x[i] = picks[i] < kLanes ? a[picks[i] % kLanes] : b[picks[i] % kLanes];
  return x;
#else
  return __builtin_shuffle(a, b, picks);
#endif
}

INLINE Vector Splat(Real x) { return x - Vector{}; }
INLINE Bits InUse(long count) { return kPlace < (int)Least(count, kLanes); }
INLINE Vector FirstLanes(Vector x, long count, Vector rest) { return InUse(count) ? x : rest; }

INLINE Vector IfLess(Vector a, Vector b, Vector x, Vector y) { return a < b ? x : y; }
INLINE Vector IfLessEqual(Vector a, Vector b, Vector x, Vector y) { return a <= b ? x : y; }
INLINE Vector IfEqual(Vector a, Vector b, Vector x, Vector y) { return a == b ? x : y; }

INLINE Vector LoadOne(const Real* from) { return Splat(*from); }
INLINE Vector LoadOne(const Bool* from) { return Splat(*from); }

template <typename Element>
INLINE Vector Gather(const Element* from, long stride, long count) {
  Vector x = {};
  if (count >= kLanes) {
    // With no loop left, the vector is put together in registers and not in memory.
#pragma GCC unroll 16
    for (long i = 0; i < kLanes; ++i) x[i] = from[i * stride];
  } else {
    for (long i = 0; i < count; ++i) x = kPlace == (int)i ? Splat(from[i * stride]) : x;
  }
  return x;
}

template <typename Element>
INLINE void Scatter(Element* to, long stride, Vector x, long count) {
  if (count >= kLanes) {
#pragma GCC unroll 16
    for (long i = 0; i < kLanes; ++i) to[i * stride] = x[i];
  } else {
    const Vector lanes = x;  // Only this copy has to be in memory.
    for (long i = 0; i < count; ++i) to[i * stride] = lanes[i];
  }
}
