// What the processor has for floats. 16 lanes stand for AVX-512, and 8 for AVX2.

INLINE Vector SplatBits(long bits) { return (Vector)((int)bits - Integers{}); }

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
#if __clang__
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtps512(x, kCurrentRounding); }
#else
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtps512_mask(x, x, -1, kCurrentRounding); }
#endif
INLINE Vector AtLeast(Vector x, Vector least) { return x < least ? least : x; }
INLINE Vector AtMost(Vector x, Vector most) { return x > most ? most : x; }
#elif defined(__AVX2__) && LANES == 8
// On AMD's cores a masked store is slow, and on the older ones a masked load too.
using Quad [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
INLINE Quad LoadQuad(const float* from, long count) {
  using Pair [[gnu::aligned(4), gnu::may_alias]] = double;
  using Pairs [[gnu::vector_size(16)]] = double;
  if (count >= 4) return *(const Quad*)from;
  Quad x = count >= 2 ? (Quad)Pairs{*(const Pair*)from} : Quad{};
  if (count % 2 == 1) x[count - 1] = from[count - 1];
  return x;
}
INLINE Vector LoadPart(const float* from, long count) {
  return __builtin_ia32_maskloadps256((const Vector*)from, InUse(count));
}
template <long kCount>
INLINE Vector LoadFirst(const float* from) {
  const Vector low = __builtin_ia32_vinsertf128_ps256(Vector{}, LoadQuad(from, kCount), 0);
  return kCount > 4 ? __builtin_ia32_vinsertf128_ps256(low, LoadQuad(from + 4, kCount - 4), 1) : low;
}
[[gnu::noinline, gnu::unused]] static void StorePart(float* to, Vector x, long count) {
  Quad rest = __builtin_ia32_vextractf128_ps256(x, 0);
  if (count >= 4) {
    *(Quad*)to = rest;
    rest = __builtin_ia32_vextractf128_ps256(x, 1), to += 4, count -= 4;
  }
  if (count >= 1) to[0] = rest[0];
  if (count >= 2) to[1] = rest[1];
  if (count >= 3) to[2] = rest[2];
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

// GCC would widen and narrow bools in several steps, or lane by lane.
#if defined(__AVX512BW__) && defined(__AVX512VL__) && LANES == 16 && !__clang__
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
#elif defined(__AVX2__) && LANES == 8 && !__clang__
using Bytes [[gnu::vector_size(16)]] = char;
using EightBools [[gnu::aligned(1), gnu::may_alias]] = long;
using TwoWords [[gnu::vector_size(16)]] = long;
INLINE Vector Load(const Bool* from, long count) {
  if (count < kLanes) return Gather(from, 1, count);
  const TwoWords bytes = {*(const EightBools*)from};
  return __builtin_convertvector(__builtin_ia32_pmovzxbd256((Bytes)bytes), Vector);
}
INLINE void Store(Bool* to, Vector x, long count) {
  if (count < kLanes) return Scatter(to, 1, x, count);
  const Integers whole = __builtin_convertvector(x, Integers);
  const auto shorts = __builtin_ia32_packssdw128(__builtin_ia32_vextractf128_si256(whole, 0),
                                                 __builtin_ia32_vextractf128_si256(whole, 1));
  *(EightBools*)to = ((TwoWords)__builtin_ia32_packuswb128(shorts, shorts))[0];
}
#else
INLINE Vector Load(const Bool* from, long count) {
  if (count < kLanes) return Gather(from, 1, count);
  using Bools [[gnu::vector_size(kLanes), gnu::aligned(1), gnu::may_alias]] = Bool;
  return __builtin_convertvector(__builtin_convertvector(*(const Bools*)from, Integers), Vector);
}
INLINE void Store(Bool* to, Vector x, long count) { Scatter(to, 1, x, count); }
#endif
