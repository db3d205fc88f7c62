// Elementary functions of floats, within 3 units in the last place. NaN and infinities are as in
// libm. The polynomials interpolate at Chebyshev nodes.

constexpr int kSignBit = -0x7fffffff - 1;
constexpr float kLog2High = 0.693359375f;  // So short that its small multiples are exact.
constexpr float kLog2Low = -2.12194440e-4f;

INLINE Vector PowerOfTwo(Integers n) { return (Vector)((n + 127) << 23); }

// e^x is e^r * 2^exponent.
struct Exponential {
  INLINE Vector Fraction() const { return MultiplyAdd(MultiplyAdd(series, r, Splat(1)), r, Splat(1)); }
  INLINE Vector FractionLessOne() const { return MultiplyAdd(r * r, series, r); }

  Vector r, series;
  Integers exponent;
};

INLINE Exponential ExponentialOf(Vector x) {
  constexpr float kRounder = 0x1.8p23f;
  const Vector rounded = MultiplyAdd(x, Splat(1.44269504f), Splat(kRounder));
  const Vector n = rounded - kRounder;
  const Vector r = MultiplyAdd(n, Splat(-kLog2Low), MultiplyAdd(n, Splat(-kLog2High), x));
  return {r, Polynomial(r, 0.5f, 0.166665763f, 0.0416665599f, 0.00836318545f, 0.00139256939f),
      (Integers)rounded - (Integers)Splat(kRounder)};
}

INLINE Vector Exp(Vector x) {
  const Exponential e = ExponentialOf(AtMost(AtLeast(x, Splat(-104)), Splat(89)));
  const Vector fraction = e.Fraction();
  const Integers exponent = e.exponent;
#if defined(__AVX512F__) && LANES == 16
  return __builtin_ia32_scalefps512_mask(fraction, __builtin_convertvector(exponent, Vector),
                                         fraction, -1, kCurrentRounding);
#else
  // In two steps, since 2^n alone may be out of range.
  return fraction * PowerOfTwo(exponent >> 1) * PowerOfTwo(exponent - (exponent >> 1));
#endif
}

// A positive x is 2^exponent * fraction, and the fraction lies between the roots of 1/2 and 2.
struct Factored {
  Vector exponent, fraction;
};

INLINE Factored Factor(Vector x) {
  constexpr int kRootOfHalf = 0x3f3504f3;
  const Integers is_subnormal = x < 0x1p-126f;
  const Integers bits = (Integers)(is_subnormal ? x * 0x1p23f : x) & ~kSignBit;
  const Integers exponent = (bits - kRootOfHalf) >> 23;
  return {__builtin_convertvector(exponent - (is_subnormal & 23), Vector),
          (Vector)(bits - exponent * (1 << 23))};
}

INLINE Vector Log(Vector x) {
  const auto [n, fraction] = Factor(x);
  // log(1 + f) = 2 atanh(s) = f - s f + 2 s^3 / 3 + ...
  const Vector f = fraction - 1.0f;
  const Vector s = f / (f + 2.0f);
  const Vector series = s * s * Polynomial(s * s, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
  const Vector small = MultiplyAdd(n, Splat(kLog2Low), MultiplyAdd(s, series - f, f));
  return WithEdgesOfLog(x, MultiplyAdd(n, Splat(kLog2High), small));
}

INLINE Vector Sigmoid(Vector x) { return 1.0f / (1.0f + Exp(-x)); }

// For NaN, and from -87 to 88.
INLINE Vector ExpLessOne(Vector x) {
  const Exponential e = ExponentialOf(x);
  const Vector scale = PowerOfTwo(e.exponent);
  return MultiplyAdd(e.FractionLessOne(), scale, scale - 1.0f);
}

INLINE Vector Tanh(Vector x) {
  const Vector less_one = ExpLessOne(AtMost(Abs(x + x), Splat(40)));
  return WithSignOf(x, less_one / (less_one + 2.0f));
}

// The polynomial is 1 + log(1 - erf(x)) / x, with the least greatest error in erf.
INLINE Vector Erf(Vector x) {
  const Vector size = AtMost(Abs(x), Splat(4));
  const Vector series = Polynomial(size, -0.128379211f, -0.636616468f, -0.102814451f, 0.0193218254f,
                                   -0.000205864795f, -0.00125164259f, 0.000380964892f, -4.0703173e-05f);
  return WithSignOf(x, Abs(ExpLessOne(MultiplyAdd(size, series, -size))));
}

// Beyond 1, atan(x) = pi / 2 - atan(1 / x).
INLINE Vector Atan(Vector x) {
  const Vector size = Abs(x);
  const Vector r = size > 1.0f ? 1.0f / size : size;
  const Vector series =
      Polynomial(r * r, -0.333333313f, 0.199997395f, -0.142785683f, 0.110337645f, -0.0865688026f,
                 0.0625016913f, -0.0358715393f, 0.0135077713f, -0.00238699722f);
  const Vector angle = MultiplyAdd(r * (r * r), series, r);
  return WithSignOf(x, size > 1.0f ? 1.57079633f - angle : angle);
}

INLINE Vector Round(Vector x) {
#if defined(__AVX2__) && LANES == 8
  constexpr int kToNearest = 8;
  return __builtin_ia32_roundps256(x, kToNearest);
#else
  const Vector size = Abs(x);
  return size < 0x1p23f ? WithSignOf(x, (size + 0x1p23f) - 0x1p23f) : x;
#endif
}

using Doubles [[gnu::vector_size(kLanes * 8)]] = double;

INLINE Doubles ToDoubles(Vector x) { return __builtin_convertvector(x, Doubles); }
INLINE Vector ToFloats(Doubles x) { return __builtin_convertvector(x, Vector); }

constexpr double kLog2 = 0.6931471805599453;

// The next three work in doubles, so they give any result that a float can hold exactly.
// This is for a positive, finite x.
INLINE Doubles PreciseLog(Vector x) {
  const auto [n, fraction] = Factor(x);
  const Doubles s = (ToDoubles(fraction) - 1.0) / (ToDoubles(fraction) + 1.0);
  Doubles series = {};
#pragma GCC unroll 8
  for (int k = 13; k > 0; k -= 2) series = series * (s * s) + 2.0 / k;
  return ToDoubles(n) * kLog2 + s * series;
}

[[gnu::noinline, gnu::unused]] static Vector ScaledLog(Vector x, double scale) {
  return WithEdgesOfLog(x, ToFloats(PreciseLog(x) * scale));
}

INLINE Vector Log2(Vector x) { return ScaledLog(x, 1.4426950408889634); }
INLINE Vector Log10(Vector x) { return ScaledLog(x, 0.4342944819032518); }

[[gnu::noinline, gnu::unused]] static Vector Power(Vector x, Vector y) {
  const Vector size = Abs(x);
  const Doubles product = PreciseLog(size) * ToDoubles(y);
  const Vector rough =
      size > 0.0f && size < kInfinity ? ToFloats(product) : y * WithEdgesOfLog(size, size);
  const Integers is_in_range = Abs(rough) < 128.0f;
  const Vector n = is_in_range ? Round(rough * 1.44269504f) : Vector{};
  const Doubles r = product - ToDoubles(n) * kLog2;
  constexpr double kFactorials[] = {40320, 5040, 720, 120, 24, 6, 2, 1, 1};
  Doubles series = {};
#pragma GCC unroll 9
  for (const double factorial : kFactorials) series = series * r + 1 / factorial;
  const Longs biased = Widened(__builtin_convertvector(n, Integers) + 1023);
  const auto scale = __builtin_bit_cast(Doubles, (Longs{biased.low << 52, biased.high << 52}));
  const Vector beyond = rough < 0.0f ? Vector{} : rough * kInfinity;
  Vector power = is_in_range ? ToFloats(series * scale) : beyond;

  power = size == 1.0f && y == y ? Splat(1) : power;
  power = Round(y) == y && Round(y * 0.5f) != y * 0.5f ? WithSignOf(x, power) : power;
  power = x < 0.0f && x > -kInfinity && Round(y) != y ? Splat(kNan) : power;
  return y == 0.0f || x == 1.0f ? Splat(1) : power;
}

constexpr float kLargestPlainAngle = 0x1p20f;

// Takes whole turns off the large angles, with as many bits of 1 / 2 pi as their size calls for.
[[gnu::noinline, gnu::unused]] static void ReduceLargeAngles(Vector x, Doubles& angles) {
  using Wide = unsigned __int128;
  constexpr unsigned long kBits[] = {0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
                                     0x7f9458eaf7aef158};
  for (long i = 0; i < kLanes; ++i) {
    if (!(Abs(x)[i] > kLargestPlainAngle && Abs(x)[i] < kInfinity)) continue;
    const int bits = ((Integers)Abs(x))[i];
    const int first = (bits >> 23) - 150 + 64;
    const unsigned long* words = kBits + first / 64;
    const Wide window =
        ((Wide)words[0] << 64 | words[1]) << first % 64 | words[2] >> 1 >> (63 - first % 64);
    const long turn = window * ((bits & 0x7fffff) | 0x800000) >> 64;
    angles[i] = turn * (x[i] < 0 ? -0x1p-64 : 0x1p-64) * 6.283185307179586;
  }
}

// An angle as a number of quarter turns, and a rest of at most half of one.
struct Quarters {
  Integers count;
  Vector rest;
};

[[gnu::noinline, gnu::unused]] static Quarters QuartersOfAny(Vector x) {
  constexpr double kRounder = 0x1.8p52;
  constexpr double kQuarterHigh = 1.57079632673412561417;  // 33 bits.
  constexpr double kQuarterLow = 6.07710050650619224932e-11;
  Doubles angles = ToDoubles(x);
  if (!(MaxOfLanes(Abs(x))[0] <= kLargestPlainAngle)) ReduceLargeAngles(x, angles);
  const Doubles rounded = angles * 0.6366197723675814 + kRounder;
  const Doubles n = rounded - kRounder;
  return {Narrowed(__builtin_bit_cast(Longs, rounded)),
          ToFloats(angles - n * kQuarterHigh - n * kQuarterLow)};
}

// With fused multiply-adds, floats are enough for a moderate angle. A lane's result must not depend
// on its neighbours.
INLINE Quarters QuartersOf(Vector x) {
#if defined(__FMA__) && LANES >= 8
  constexpr float kRounder = 0x1.8p23f;
  const Vector rounded = MultiplyAdd(x, Splat(0.636619772f), Splat(kRounder));
  const Vector minus = kRounder - rounded;
  constexpr float kPartsOfQuarter[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  Vector rest = x;
#pragma GCC unroll 3
  for (const float part : kPartsOfQuarter) rest = MultiplyAdd(minus, Splat(part), rest);
  const Quarters quick = {(Integers)rounded, minus == 0.0f ? x : rest};
  const Integers is_large = ~(Abs(x) <= 0x1p15f);
  if (__builtin_expect(IsZero(is_large), true)) return quick;
  const Quarters any = QuartersOfAny(x);
  return {is_large ? any.count : quick.count, is_large ? any.rest : quick.rest};
#else
  return QuartersOfAny(x);
#endif
}

// The sine of x plus that many quarter turns.
[[gnu::noinline, gnu::unused]] static Vector SinOfTurned(Vector x, int quarters) {
  const auto [count, r] = QuartersOf(x);
  const Integers quadrant = count + quarters;
  const Vector series = Polynomial(r * r, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880);
  const Vector sine = WithSignOf(r, MultiplyAdd(Abs(r) * (r * r), series, Abs(r)));
  const Vector cosine =
      Polynomial(r * r, 1.0f, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800);
  const Vector y = quadrant << 31 < 0 ? cosine : sine;
  return (Vector)((Integers)y ^ quadrant >> 1 << 31);
}
