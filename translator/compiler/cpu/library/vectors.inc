// Vectors of the target's width. A `count` is how many lanes are in use; it may exceed kLanes.

#define INLINE [[gnu::always_inline]] inline
#define ENTRY_POINT(name) \
  extern "C" bool name(void* const* p, char* workspace, long chunk, long chunks)

constexpr long kLanes = LANES;  // 16 stands for AVX-512, and 8 for AVX2.

using Bool = unsigned char;
using Vector [[gnu::vector_size(kLanes * 4)]] = float;
using Integers [[gnu::vector_size(kLanes * 4)]] = int;
using UnalignedVector [[gnu::vector_size(kLanes * 4), gnu::aligned(4), gnu::may_alias]] = float;

constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");
#if LANES == 16
constexpr Integers kLane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif LANES == 8
constexpr Integers kLane = {0, 1, 2, 3, 4, 5, 6, 7};
#else
constexpr Integers kLane = {0, 1, 2, 3};
#endif

INLINE long Least(long a, long b) { return a < b ? a : b; }
INLINE long Most(long a, long b) { return a < b ? b : a; }

INLINE Vector Splat(float x) { return x - Vector{}; }
INLINE Vector SplatBits(long bits) { return (Vector)((int)bits - Integers{}); }
INLINE double RealOf(long bits) { return __builtin_bit_cast(double, bits); }
INLINE Integers InUse(long count) { return kLane < (int)Least(count, kLanes); }
INLINE Vector FirstLanes(Vector x, long count, Vector rest) { return InUse(count) ? x : rest; }

INLINE Vector IfLess(Vector a, Vector b, Vector x, Vector y) { return a < b ? x : y; }
INLINE Vector IfLessEqual(Vector a, Vector b, Vector x, Vector y) { return a <= b ? x : y; }
INLINE Vector IfEqual(Vector a, Vector b, Vector x, Vector y) { return a == b ? x : y; }

INLINE Vector LoadOne(const float* from) { return Splat(*from); }
INLINE Vector LoadOne(const Bool* from) { return Splat(*from); }

template <typename Element>
INLINE Vector Gather(const Element* from, long stride, long count) {
  Vector x = {};
  for (long i = 0; i < kLanes && i < count; ++i) x[i] = from[i * stride];
  return x;
}

template <typename Element, typename Lanes>
INLINE void Scatter(Element* to, long stride, Lanes x, long count) {
  for (long i = 0; i < kLanes && i < count; ++i) to[i * stride] = x[i];
}

// AtLeast and AtMost pass on a NaN in `x`.
#if defined(__AVX512F__) && LANES == 16
constexpr int kCurrentRounding = 4;
INLINE unsigned short MaskOf(long count) { return __builtin_ia32_bzhi_si(0xffff, count); }
INLINE Vector LoadPart(const float* from, long count) {
  return __builtin_ia32_loadups512_mask(from, Vector{}, MaskOf(count));
}
INLINE void StorePart(float* to, Vector x, long count) {
  __builtin_ia32_storeups512_mask(to, x, MaskOf(count));
}
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, kCurrentRounding);
}
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtps512_mask(x, x, -1, kCurrentRounding); }
INLINE Vector AtLeast(Vector x, Vector least) { return x < least ? least : x; }
INLINE Vector AtMost(Vector x, Vector most) { return x > most ? most : x; }
#elif defined(__AVX2__) && LANES == 8
INLINE Vector LoadPart(const float* from, long count) {
  return __builtin_ia32_maskloadps256((const Vector*)from, InUse(count));
}
INLINE void StorePart(float* to, Vector x, long count) {
  __builtin_ia32_maskstoreps256((Vector*)to, InUse(count), x);
}
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) {
  return __builtin_ia32_vfmaddps256(a, b, c);
}
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtps256(x); }
INLINE Vector AtLeast(Vector x, Vector least) { return __builtin_ia32_maxps256(least, x); }
INLINE Vector AtMost(Vector x, Vector most) { return __builtin_ia32_minps256(most, x); }
#else
INLINE Vector LoadPart(const float* from, long count) { return Gather(from, 1, count); }
INLINE void StorePart(float* to, Vector x, long count) { Scatter(to, 1, x, count); }
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }
INLINE Vector Sqrt(Vector x) {
  for (long i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}
INLINE Vector AtLeast(Vector x, Vector least) { return x < least ? least : x; }
INLINE Vector AtMost(Vector x, Vector most) { return x > most ? most : x; }
#endif

INLINE Vector Load(const float* from, long count) {
  return count >= kLanes ? *(const UnalignedVector*)from : LoadPart(from, count);
}

INLINE void Store(float* to, Vector x, long count) {
  if (count >= kLanes) {
    *(UnalignedVector*)to = x;
  } else {
    StorePart(to, x, count);
  }
}

// The compiler would widen and narrow bools in several steps, or lane by lane.
#if defined(__AVX512BW__) && defined(__AVX512VL__) && LANES == 16
using Bytes [[gnu::vector_size(16)]] = char;
INLINE Vector Load(const Bool* from, long count) {
  const Bytes bytes =
      __builtin_ia32_loaddquqi128_mask((const char*)from, Bytes{}, MaskOf(Least(count, kLanes)));
  return __builtin_convertvector(__builtin_ia32_pmovzxbd512_mask(bytes, Integers{}, -1), Vector);
}
INLINE void Store(Bool* to, Vector x, long count) {
  const Bytes bytes =
      __builtin_ia32_pmovdb512_mask(__builtin_convertvector(x, Integers), Bytes{}, -1);
  __builtin_ia32_storedquqi128_mask((char*)to, bytes, MaskOf(Least(count, kLanes)));
}
#else
INLINE Vector Load(const Bool* from, long count) {
  if (count < kLanes) return Gather(from, 1, count);
  using Bools [[gnu::vector_size(kLanes), gnu::aligned(1), gnu::may_alias]] = Bool;
  return __builtin_convertvector(__builtin_convertvector(*(const Bools*)from, Integers), Vector);
}
INLINE void Store(Bool* to, Vector x, long count) { Scatter(to, 1, x, count); }
#endif

[[gnu::noinline, gnu::unused]] static void Fill(float* to, long size, Vector x) {
  for (long i = 0; i < size; i += kLanes) Store(to + i, x, size - i);
}

// NaN if either is.
INLINE Vector Max(Vector a, Vector b) { return b != b ? b : (b > a ? b : a); }

// Both give their result in every lane.
INLINE Vector SumOfLanes(Vector x) {
#pragma GCC unroll 4
  for (int gap = kLanes / 2; gap > 0; gap /= 2) x += __builtin_shuffle(x, kLane ^ gap);
  return x;
}

// NaN is tracked on the side, which keeps the chain of dependent steps short. All ones are a NaN.
INLINE Vector MaxOfLanes(Vector x) {
  Integers is_nan = x != x;
#pragma GCC unroll 4
  for (int gap = kLanes / 2; gap > 0; gap /= 2) {
    x = AtLeast(x, __builtin_shuffle(x, kLane ^ gap));
    is_nan |= __builtin_shuffle(is_nan, kLane ^ gap);
  }
  return (Vector)((Integers)x | is_nan);
}
