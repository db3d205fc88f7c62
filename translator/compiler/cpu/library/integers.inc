// Vectors of 64-bit integers, and the routines that take a whole list of indices.

using Words [[gnu::vector_size(kLanes * 4)]] = unsigned long;  // So that they wrap around.
using SignedWords [[gnu::vector_size(kLanes * 4)]] = long;

// As many lanes as a Vector. The compiler would take one vector of two registers through memory.
struct Longs {
  Words low, high;

  INLINE long operator[](long i) const { return i < kLanes / 2 ? low[i] : high[i - kLanes / 2]; }
};

INLINE Longs operator+(Longs a, Longs b) { return {a.low + b.low, a.high + b.high}; }
INLINE Longs operator-(Longs a, Longs b) { return {a.low - b.low, a.high - b.high}; }
INLINE Longs operator*(Longs a, Longs b) { return {a.low * b.low, a.high * b.high}; }
INLINE Longs operator&(Longs a, Longs b) { return {a.low & b.low, a.high & b.high}; }
INLINE Longs operator<<(Longs a, Longs b) {
  return {a.low << (b.low & 63), a.high << (b.high & 63)};
}
INLINE Longs operator>>(Longs a, Longs b) {
  return {(Words)((SignedWords)a.low >> (SignedWords)(b.low & 63)),
          (Words)((SignedWords)a.high >> (SignedWords)(b.high & 63))};
}

// Lane i is `lane(i)`.
template <typename Lane>
INLINE Longs LongsOf(Lane lane) {
  Longs x;
  for (long i = 0; i < kLanes / 2; ++i) {
    x.low[i] = lane(i);
    x.high[i] = lane(i + kLanes / 2);
  }
  return x;
}

constexpr long kLeastLong = -__LONG_MAX__ - 1;

INLINE Longs SplatLong(long x) { return {Words{} + (unsigned long)x, Words{} + (unsigned long)x}; }
#if __AVX2__ && LANES == 8 && !__AVX512F__ && !__clang__
// GCC would take each of these through two permutations of a whole vector.
INLINE Integers Narrowed(Longs x) {
  using Pairs [[gnu::vector_size(32)]] = long long;
  const Vector evens = __builtin_ia32_shufps256((Vector)x.low, (Vector)x.high, 0b10'00'10'00);
  return (Integers)__builtin_ia32_permdi256((Pairs)evens, 0b11'01'10'00);
}
INLINE Longs Widened(Integers x) {
  return {(Words)__builtin_ia32_pmovsxdq256(__builtin_ia32_vextractf128_si256(x, 0)),
          (Words)__builtin_ia32_pmovsxdq256(__builtin_ia32_vextractf128_si256(x, 1))};
}
#else
INLINE Integers Narrowed(Longs x) { return Shuffled((Integers)x.low, (Integers)x.high, kLane * 2); }
INLINE Longs Widened(Integers x) {
  constexpr Integers kInterleaved = kLane / 2 + kLane % 2 * (int)kLanes;
  return {(Words)Shuffled(x, x >> 31, kInterleaved),
          (Words)Shuffled(x, x >> 31, kInterleaved + (int)kLanes / 2)};
}
#endif

INLINE bool IsZero(Integers x) {
#if __AVX2__ && LANES == 8
  using Quads [[gnu::vector_size(32)]] = long long;
  return __builtin_ia32_ptestz256((Quads)x, (Quads)x);
#else
#pragma GCC unroll 4
  for (int gap = kLanes / 2; gap > 0; gap /= 2) x |= Shuffled(x, x, kLane ^ gap);
  return x[0] == 0;
#endif
}

// AVX2 converts only 32-bit integers by the vector.
#define SMALL_LONGS_ARE_QUICKER (__AVX2__ && !__AVX512F__ && LANES == 8)

INLINE Vector ToFloats(Longs x) {
#if defined(__AVX512DQ__) && LANES == 16 && !__clang__
  const auto half = [](Words words) __attribute__((always_inline)) {
    using Signed [[gnu::vector_size(64)]] = long long;
    using Floats [[gnu::vector_size(32)]] = float;
    return __builtin_ia32_cvtqq2ps512_mask((Signed)words, Floats{}, -1, kCurrentRounding);
  };
  const Vector low = __builtin_ia32_ps512_256ps(half(x.low));
  return __builtin_ia32_insertf32x8_mask(low, half(x.high), 1, low, -1);
#else
#if SMALL_LONGS_ARE_QUICKER
  const Words beyond = (x.low + (1ul << 31) | x.high + (1ul << 31)) >> 32;
  if (IsZero((Integers)beyond)) return __builtin_convertvector(Narrowed(x), Vector);
#endif
  Vector floats;
  for (long i = 0; i < kLanes; ++i) floats[i] = x[i];
  return floats;
#endif
}

// What does not fit becomes the least number, as on the processor, also if the compiler knows it.
INLINE Longs ToLongs(Vector x) {
  using Whole [[gnu::vector_size(kLanes * 8)]] = long;
#if SMALL_LONGS_ARE_QUICKER
  if (IsZero(~(x > -0x1p31f && x < 0x1p31f))) return Widened(__builtin_convertvector(x, Integers));
#endif
  x = x > -0x1p63f && x < 0x1p63f ? x : Splat(-0x1p63f);
  return __builtin_bit_cast(Longs, __builtin_convertvector(x, Whole));
}

INLINE Integers Narrowed(Bits mask) { return __builtin_convertvector(mask, Integers); }
INLINE Integers IsLess(Vector a, Vector b) { return Narrowed(a < b); }
INLINE Integers IsLessEqual(Vector a, Vector b) { return Narrowed(a <= b); }
INLINE Integers IsEqual(Vector a, Vector b) { return Narrowed(a == b); }
INLINE Integers IsLess(Longs a, Longs b) {
  return Narrowed(Longs{(Words)((SignedWords)a.low < (SignedWords)b.low),
                        (Words)((SignedWords)a.high < (SignedWords)b.high)});
}
INLINE Integers IsLessEqual(Longs a, Longs b) { return ~IsLess(b, a); }
INLINE Integers IsEqual(Longs a, Longs b) {
  return Narrowed(Longs{(Words)(a.low == b.low), (Words)(a.high == b.high)});
}

INLINE Vector Select(Integers mask, Vector x, Vector y) {
  return __builtin_convertvector(mask, Bits) ? x : y;
}
INLINE Longs Select(Integers mask, Longs x, Longs y) {
  const auto [low, high] = Widened(mask);
  return {(x.low & low) | (y.low & ~low), (x.high & high) | (y.high & ~high)};
}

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

INLINE Longs Abs(Longs x) { return IfLess(x, Longs{}, Longs{} - x, x); }
INLINE Longs Max(Longs a, Longs b) { return IfLess(a, b, b, a); }
INLINE Longs FirstLanes(Longs x, long count, Longs rest) {
  return Select(Narrowed(InUse(count)), x, rest);
}

INLINE Longs FloorDivide(Longs a, Longs b) {
  // Floats divide by the vector. Below 2^23, no quotient is rounded up to a whole number.
  if (IsZero((Integers)((a.low | a.high | b.low | b.high) >> 23))) {
    const Integers divisor = Narrowed(b);
    const Vector quotient = __builtin_convertvector(Narrowed(a), Vector) /
                            __builtin_convertvector(divisor - (divisor == 0), Vector);
    return Widened(__builtin_convertvector(quotient, Integers));
  }
  return LongsOf([&](long i) {
    const long x = a[i], y = b[i];
    // The processor traps on the least number, and on the zeros that fill a vector up.
    if (y == -1 || y == 0) return (long)-(unsigned long)x;
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
  });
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
[[gnu::noinline]] static void GatherInto(long* lanes, const Element* from, long stride,
                                         long count) {
  for (long i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i * stride] : 0;
}

using UnalignedWords [[gnu::vector_size(kLanes * 4), gnu::aligned(8), gnu::may_alias]] =
    unsigned long;
using UnalignedIntegers [[gnu::vector_size(kLanes * 4), gnu::aligned(4), gnu::may_alias]] = int;

INLINE Longs LoadAll(const int* from) { return Widened(*(const UnalignedIntegers*)from); }
INLINE Longs LoadAll(const long* from) {
  return {((const UnalignedWords*)from)[0], ((const UnalignedWords*)from)[1]};
}
INLINE void StoreAll(int* to, Longs x) { *(UnalignedIntegers*)to = Narrowed(x); }
INLINE void StoreAll(long* to, Longs x) {
  ((UnalignedWords*)to)[0] = x.low;
  ((UnalignedWords*)to)[1] = x.high;
}

template <typename Element>
INLINE void Scatter(Element* to, long stride, Longs x, long count) {
  long lanes[kLanes];
  StoreAll(lanes, x);
  for (long i = 0; i < kLanes && i < count; ++i) to[i * stride] = lanes[i];
}

#define DEFINE_ACCESS(Element)                                           \
  INLINE Longs LoadOne(const Element* from) { return SplatLong(*from); } \
  INLINE Longs Gather(const Element* from, long stride, long count) {    \
    long lanes[kLanes];                                                  \
    GatherInto(lanes, from, stride, count);                              \
    return LoadAll(lanes);                                               \
  }                                                                      \
  INLINE Longs Load(const Element* from, long count) {                   \
    return count < kLanes ? Gather(from, 1, count) : LoadAll(from);      \
  }                                                                      \
  INLINE void Store(Element* to, Longs x, long count) {                  \
    count < kLanes ? Scatter(to, 1, x, count) : StoreAll(to, x);         \
  }

DEFINE_ACCESS(int)
DEFINE_ACCESS(long)

[[gnu::unused]] static bool CheckIndices(const long* from, long* to, long count, long size,
                                         bool may_be_negative) {
  const unsigned long wrap = may_be_negative ? size : 0, last = size - 1;
  Words flaws = {};  // Its sign is set by an index that is negative, or past the last.
  const auto check = [&](Words x) __attribute__((always_inline)) {
    x += wrap & -(x >> 63);
    flaws |= x | (last - x);
    return x;
  };
  for (long i = 0; i < count; i += kLanes) {
    const Longs x = Load(from + i, count - i);
    Store(to + i, Longs{check(x.low), check(x.high)}, count - i);
  }
  return SumOfLanes(Longs{flaws >> 63})[0] == 0;
}

template <long kCount, typename Element>
INLINE bool AreAllBitsZero(const Element* x) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = Integers;
  Integers bits = {};
#pragma GCC unroll 16
  for (long i = 0; i < kCount * sizeof(Element) / sizeof(Integers); ++i)
    bits |= reinterpret_cast<const Unaligned*>(x)[i];
  return IsZero(bits);
}

// It passes over whole runs of zeros. Elsewhere it writes every position and keeps only some, since
// a branch on a mask is hard to predict.
template <typename Element>
static void FindNonzero(const Element* x, long stride, long size, long* positions, long count) {
  constexpr long kRun = 32;
  long found = 0;
  for (long first = 0; first < size; first += kRun) {
    const long end = first + kRun < size ? first + kRun : size;
    if (stride == 1 && end - first == kRun && AreAllBitsZero<kRun>(x + first)) continue;
    long i = first;
    for (; i < end && found < count; ++i) {
      positions[found] = i;
      found += x[i * stride] != 0;
    }
    for (; i < end; ++i) found += x[i * stride] != 0;
  }
  if (found != count) positions[0] = -1;
}

// By open hashing. There is room for kSlotsPerIndex slots for each index.
[[gnu::unused]] static void FindFirstEqual(const long* indices, long* firsts, long count,
                                           long* slots) {
  constexpr unsigned long kGoldenRatio = 0x9e3779b97f4a7c15;
  const int shift = __builtin_clzl(count * kSlotsPerIndex) + 1;
  const unsigned long last_slot = ~0ul >> shift;
  for (long i = 0; i <= last_slot; i += kLanes) Store(slots + i, SplatLong(-1), last_slot + 1 - i);
  for (long i = 0; i < count; ++i) {
    unsigned long slot = indices[i] * kGoldenRatio >> shift;
    while (slots[slot] >= 0 && indices[slots[slot]] != indices[i]) slot = (slot + 1) & last_slot;
    if (slots[slot] < 0) slots[slot] = i;
    firsts[i] = slots[slot];
  }
}
