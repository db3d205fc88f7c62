// What is done alike to the lanes of floats and of doubles.

INLINE Vector Load(const Real* from, long count) {
  return count >= kLanes ? *(const UnalignedVector*)from : LoadPart(from, count);
}

INLINE void Store(Real* to, Vector x, long count) {
  if (count >= kLanes) {
    *(UnalignedVector*)to = x;
  } else {
    StorePart(to, x, count);
  }
}

// The `count` in a row whose last vector has a known number of lanes.
template <long kTail>
struct Count {
  INLINE operator long() const { return is_whole ? kLanes : kTail; }

  bool is_whole;
};

template <long kTail>
INLINE Vector Load(const Real* from, Count<kTail> count) {
  if (count.is_whole) return Load(from, kLanes);
#if defined(__AVX2__) && !defined(__AVX512F__) && LANES == 8
  return LoadFirst<kTail>(from);
#else
  Vector x = {};
#pragma GCC unroll 16
  for (long i = 0; i < kTail; ++i) x[i] = from[i];
  return x;
#endif
}

template <long kTail>
INLINE void Store(Real* to, Vector x, Count<kTail> count) {
  if (count.is_whole) return Store(to, x, kLanes);
  const Vector lanes = x;
  __builtin_memcpy(to, &lanes, kTail * sizeof(Real));
}

template <long kTail>
INLINE Vector FirstLanes(Vector x, Count<kTail> count, Vector rest) {
  return count.is_whole ? x : FirstLanes(x, kTail, rest);
}

[[gnu::noinline, gnu::unused]] static void Fill(Real* to, long size, Vector x) {
  for (long i = 0; i < size; i += kLanes) Store(to + i, x, size - i);
}

// NaN if either is.
INLINE Vector Max(Vector a, Vector b) { return b != b ? b : (b > a ? b : a); }

// Both give their result in every lane.
INLINE Vector SumOfLanes(Vector x) {
#pragma GCC unroll 4
  for (int gap = kLanes / 2; gap > 0; gap /= 2) x += Shuffled(x, x, kPlace ^ gap);
  return x;
}

// NaN is tracked on the side, which keeps the chain of dependent steps short. All ones are a NaN.
INLINE Vector MaxOfLanes(Vector x) {
  Bits is_nan = x != x;
#pragma GCC unroll 4
  for (int gap = kLanes / 2; gap > 0; gap /= 2) {
    x = AtLeast(x, Shuffled(x, x, kPlace ^ gap));
    is_nan |= Shuffled(is_nan, is_nan, kPlace ^ gap);
  }
  return (Vector)((Bits)x | is_nan);
}

INLINE Vector Abs(Vector x) { return (Vector)((Bits)x & ~(Bits)Splat(-0.0)); }
INLINE Vector WithSignOf(Vector x, Vector size) {
  return (Vector)((Bits)size | ((Bits)x & (Bits)Splat(-0.0)));
}

// Coefficients from the constant one up.
INLINE Vector Polynomial(Vector, Real last) { return Splat(last); }
template <typename... Reals>
INLINE Vector Polynomial(Vector x, Real first, Reals... rest) {
  return MultiplyAdd(Polynomial(x, rest...), x, Splat(first));
}

// `y` where x is positive and finite.
INLINE Vector WithEdgesOfLog(Vector x, Vector y) {
  y = x > 0 ? y : Splat(kNan);
  y = x == 0 ? Splat(-kInfinity) : y;
  return x == kInfinity ? x : y;
}
