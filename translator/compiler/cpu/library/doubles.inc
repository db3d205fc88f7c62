// What the processor has for doubles. 8 lanes stand for AVX-512.
// A kernel that has doubles holds its floats in doubles too, and rounds them after each step.

using Floats [[gnu::vector_size(kLanes * 4)]] = float;
using UnalignedFloats [[gnu::vector_size(kLanes * 4), gnu::aligned(4), gnu::may_alias]] = float;

INLINE Vector SplatBits(long bits) { return (Vector)(bits - Bits{}); }
INLINE Vector ToFloats(Vector x) { return x; }
INLINE Vector AsFloat(Vector x) {
  return __builtin_convertvector(__builtin_convertvector(x, Floats), Vector);
}

#if defined(__AVX512F__) && LANES == 8
constexpr int kCurrentRounding = 4;
INLINE unsigned char MaskOf(long count) { return __builtin_ia32_bzhi_si(0xff, count); }
INLINE Vector LoadPart(const double* from, long count) {
  return __builtin_ia32_loadupd512_mask(from, Vector{}, MaskOf(count));
}
INLINE void StorePart(double* to, Vector x, long count) {
  __builtin_ia32_storeupd512_mask(to, x, MaskOf(count));
}
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) {
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, kCurrentRounding);
}
#if __clang__
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtpd512(x, kCurrentRounding); }
#else
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtpd512_mask(x, x, -1, kCurrentRounding); }
#endif
#elif defined(__AVX2__) && LANES == 4
using Mask [[gnu::vector_size(32)]] = long long;
INLINE Vector LoadPart(const double* from, long count) {
  return __builtin_ia32_maskloadpd256((const Vector*)from, (Mask)InUse(count));
}
INLINE void StorePart(double* to, Vector x, long count) {  // See floats.inc.
  if (count >= 1) to[0] = x[0];
  if (count >= 2) to[1] = x[1];
  if (count >= 3) to[2] = x[2];
}
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) {
  return __builtin_ia32_vfmaddpd256(a, b, c);
}
INLINE Vector Sqrt(Vector x) { return __builtin_ia32_sqrtpd256(x); }
#else
INLINE Vector LoadPart(const double* from, long count) { return Gather(from, 1, count); }
INLINE void StorePart(double* to, Vector x, long count) { Scatter(to, 1, x, count); }
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }
INLINE Vector Sqrt(Vector x) {
  for (long i = 0; i < kLanes; ++i) x[i] = __builtin_sqrt(x[i]);
  return x;
}
#endif

// These pass on a NaN in `x`.
INLINE Vector AtLeast(Vector x, Vector least) { return x < least ? least : x; }
INLINE Vector AtMost(Vector x, Vector most) { return x > most ? most : x; }

INLINE Vector Load(const Bool* from, long count) { return Gather(from, 1, count); }
INLINE void Store(Bool* to, Vector x, long count) { Scatter(to, 1, x, count); }

INLINE Vector LoadOne(const float* from) { return Splat(*from); }
INLINE Vector Load(const float* from, long count) {
  return count < kLanes ? Gather(from, 1, count)
                        : __builtin_convertvector(*(const UnalignedFloats*)from, Vector);
}
INLINE void Store(float* to, Vector x, long count) {
  if (count < kLanes) return Scatter(to, 1, x, count);
  *(UnalignedFloats*)to = __builtin_convertvector(x, Floats);
}
