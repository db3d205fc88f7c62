// Vectors of 64-bit integers, and the check of indices. They take two registers. The
// compiler splits arithmetic on them in halves, but compares them lane by lane, so masks are made
// by arithmetic.

using Longs [[gnu::vector_size(kLanes * 8)]] = unsigned long;  // So that they wrap around.
using SignedLongs [[gnu::vector_size(kLanes * 8)]] = long;

constexpr long kLeastLong = -__LONG_MAX__ - 1;

INLINE Longs SplatLong(long x) { return Longs{} + (unsigned long)x; }
INLINE Integers Narrowed(Longs x) { return __builtin_convertvector(x, Integers); }
INLINE Longs Widened(Integers x) { return (Longs) __builtin_convertvector(x, SignedLongs); }
INLINE Vector ToFloats(Longs x) { return __builtin_convertvector((SignedLongs)x, Vector); }
// What does not fit becomes the least number, as on the processor, also if the compiler knows it.
INLINE Longs ToLongs(Vector x) {
  x = x > -0x1p63f && x < 0x1p63f ? x : Splat(-0x1p63f);
  return (Longs) __builtin_convertvector(x, SignedLongs);
}

INLINE Integers IsLess(Vector a, Vector b) { return a < b; }
INLINE Integers IsLessEqual(Vector a, Vector b) { return a <= b; }
INLINE Integers IsEqual(Vector a, Vector b) { return a == b; }
INLINE Integers IsLess(Longs a, Longs b) {
  return -Narrowed(((a - b) ^ ((a ^ b) & ((a - b) ^ a))) >> 63);
}
INLINE Integers IsLessEqual(Longs a, Longs b) { return ~IsLess(b, a); }
INLINE Integers IsEqual(Longs a, Longs b) { return Narrowed(((a - b) | (b - a)) >> 63) - 1; }

INLINE Vector Select(Integers mask, Vector x, Vector y) { return mask ? x : y; }
INLINE Longs Select(Integers mask, Longs x, Longs y) { return y ^ ((x ^ y) & Widened(mask)); }

template <typename Compared, typename Chosen>
INLINE Chosen IfLess(Compared a, Compared b, Chosen x, Chosen y) {
  return Select(IsLess(a, b), x, y);
}

template <typename Compared, typename Chosen>
INLINE Chosen IfLessEqual(Compared a, Compared b, Chosen x, Chosen y) {
  return Select(IsLessEqual(a, b), x, y);
}

template <typename Compared, typename Chosen>
INLINE Chosen IfEqual(Compared a, Compared b, Chosen x, Chosen y) {
  return Select(IsEqual(a, b), x, y);
}

INLINE Longs Abs(Longs x) { return IfLess(x, Longs{}, -x, x); }
INLINE Longs Max(Longs a, Longs b) { return IfLess(a, b, b, a); }
INLINE Longs FirstLanes(Longs x, long count, Longs rest) { return Select(InUse(count), x, rest); }

INLINE Longs FloorDivide(Longs a, Longs b) {
  for (long i = 0; i < kLanes; ++i) {
    const long x = a[i], y = b[i];
    a[i] = x / y - (x % y != 0 && (x < 0) != (y < 0));
  }
  return a;
}

INLINE Longs SumOfLanes(Longs x) {
  unsigned long sum = 0;
  for (long i = 0; i < kLanes; ++i) sum += x[i];
  return SplatLong(sum);
}

INLINE Longs MaxOfLanes(Longs x) {
  long most = kLeastLong;
  for (long i = 0; i < kLanes; ++i) most = Most(most, x[i]);
  return SplatLong(most);
}

template <typename Element>
[[gnu::noinline]] static void GatherInto(Longs& x, const Element* from, long stride, long count) {
  for (long i = 0; i < kLanes; ++i) x[i] = i < count ? from[i * stride] : 0;
}

#define DEFINE_ACCESS(Element)                                                                   \
  using Unaligned_##Element                                                                      \
      [[gnu::vector_size(kLanes * sizeof(Element)), gnu::aligned(4), gnu::may_alias]] = Element; \
  INLINE Longs LoadOne(const Element* from) { return SplatLong(*from); }                         \
  INLINE Longs Gather(const Element* from, long stride, long count) {                            \
    Longs x;                                                                                     \
    GatherInto(x, from, stride, count);                                                          \
    return x;                                                                                    \
  }                                                                                              \
  INLINE Longs Load(const Element* from, long count) {                                           \
    if (count < kLanes) return Gather(from, 1, count);                                           \
    return (Longs) __builtin_convertvector(*(const Unaligned_##Element*)from, SignedLongs);      \
  }                                                                                              \
  INLINE void Store(Element* to, Longs x, long count) {                                          \
    if (count < kLanes) return Scatter(to, 1, x, count);                                         \
    *(Unaligned_##Element*)to = __builtin_convertvector(x, Unaligned_##Element);                 \
  }

DEFINE_ACCESS(int)
DEFINE_ACCESS(long)

[[gnu::unused]] static bool CheckIndices(const long* from, long* to, long count, long size,
                                         bool may_be_negative) {
  const Longs wrap = SplatLong(may_be_negative ? size : 0);
  Longs flaws = {};  // Its sign is set by an index that is negative, or past the last.
  for (long i = 0; i < count; i += kLanes) {
    Longs x = Load(from + i, count - i);
    x += wrap & -(x >> 63);
    flaws |= x | (SplatLong(size - 1) - x);
    Store(to + i, x, count - i);
  }
  return SumOfLanes(flaws >> 63)[0] == 0;
}
