// Elementary functions of doubles, within 3 units in the last place. NaN and infinities are as in
// libm. The polynomials interpolate at Chebyshev nodes.

constexpr double kLog2High = 0x1.62e42feep-1;  // So short that its small multiples are exact.
constexpr double kLog2Low = 1.9082149292705877e-10;
constexpr double kRounder = 0x1.8p52;

INLINE Vector PowerOfTwo(Bits n) { return (Vector)((n + 1023) << 52); }

// e^x is (1 + excess) * 2^exponent.
struct Exponential {
  Vector excess;
  Bits exponent;
};

INLINE Exponential ExponentialOf(Vector x) {
  const Vector rounded = MultiplyAdd(x, Splat(1.4426950408889634), Splat(kRounder));
  const Vector n = rounded - kRounder;
  const Vector r = MultiplyAdd(n, Splat(-kLog2Low), MultiplyAdd(n, Splat(-kLog2High), x));
  const Vector series = Polynomial(
      r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136, 0.0013888888888883748,
      0.00019841269874820627, 2.4801587325547743e-05, 2.7557255400206422e-06, 2.75572736431103e-07,
      2.5105217004720745e-08, 2.0914686968086876e-09);
  return {MultiplyAdd(r * r, series, r), (Bits)rounded - (Bits)Splat(kRounder)};
}

INLINE Vector Exp(Vector x) {
  const auto [excess, exponent] = ExponentialOf(AtMost(AtLeast(x, Splat(-746)), Splat(710)));
  // In two steps, since 2^n alone may be out of range.
  return (excess + 1) * PowerOfTwo(exponent >> 1) * PowerOfTwo(exponent - (exponent >> 1));
}

INLINE Vector Log(Vector x) {
  constexpr long kRootOfHalf = 0x3fe6a09e667f3bcd;
  const Bits is_subnormal = x < 0x1p-1022;
  const Bits bits = (Bits)Abs(is_subnormal ? x * 0x1p52 : x);
  const Bits exponent = (bits - kRootOfHalf) >> 52;
  const Vector n = (Vector)(exponent - (is_subnormal & 52) + (Bits)Splat(kRounder)) - kRounder;
  // log(1 + f) = 2 atanh(s) = f - s f + 2 s^3 / 3 + ...
  const Vector f = (Vector)(bits - exponent * (1L << 52)) - 1;
  const Vector s = f / (f + 2);
  const Vector series = s * s *
                        Polynomial(s * s, 0.666666666666667, 0.3999999999989945,
                                   0.28571428626001427, 0.22222211130560726, 0.18182889433757515,
                                   0.15331711346672997, 0.14616576421644387);
  const Vector small = MultiplyAdd(n, Splat(kLog2Low), MultiplyAdd(s, series - f, f));
  return WithEdgesOfLog(x, MultiplyAdd(n, Splat(kLog2High), small));
}

INLINE Vector Sigmoid(Vector x) { return 1 / (1 + Exp(-x)); }

INLINE Vector Tanh(Vector x) {
  const auto [excess, exponent] = ExponentialOf(AtMost(Abs(x + x), Splat(80)));
  const Vector scale = PowerOfTwo(exponent);
  const Vector less_one = MultiplyAdd(excess, scale, scale - 1);
  return WithSignOf(x, less_one / (less_one + 2));
}

INLINE Vector Erf(Vector x) {
  const Vector size = AtMost(Abs(x), Splat(6));
  const Vector series = Polynomial(
      x * x, 0.1283791670955126, -0.3761263890318375, 0.11283791670954879, -0.026866170645076792,
      0.0052239776248180145, -0.000854832698083379, 0.0001205533111164271, -1.4925595266831182e-05,
      1.6461000484121368e-06, -1.6350312701054695e-07, 1.4659775274047436e-08,
      -1.1372848856791674e-09, 5.957176147748911e-11);
  const Vector scaled_rest = Polynomial(
      4 / (size + 2) - 1, 0.25539567631050575, 0.4271858474139585, 0.24165819424246585,
      0.07897858101570611, 0.0037328924043978336, -0.006997461736971578, -0.00084714325299195,
      0.0009819769411038642, 4.355558686575482e-05, -0.00017435947400205157, 2.7527175557227246e-05,
      2.7562209161129353e-05, -1.3998283772784976e-05, -1.3058577122278017e-06,
      4.011749647325067e-06, -1.272567661840228e-06, -1.1352571477273627e-06);
  return WithSignOf(
      x, size < 1 ? MultiplyAdd(size, series, size) : 1 - scaled_rest * Exp(-size * size));
}

// It takes off the nearest of 0, 1 and 2 eighths of a turn.
INLINE Vector Atan(Vector x) {
  const Vector size = Abs(x);
  const Vector eighths = size > 2 ? Splat(2) : size > 0.5 ? Splat(1) : Vector{};
  const Vector r = (size > 2 ? Splat(-1) : size - eighths) / (size > 2 ? size : 1 + size * eighths);
  const Vector series = Polynomial(r * r, -0.3333333333333333, 0.19999999999999488,
                                   -0.14285714285599188, 0.11111111100917376, -0.09090908620322523,
                                   0.07692294712540285, -0.06666435677235948, 0.05879578429582425,
                                   -0.05240099507994713, 0.04628024868570153, -0.03806653672057366,
                                   0.025006503566489507, -0.009215792047089858);
  const Vector rest = MultiplyAdd(r * (r * r), series, eighths * 3.061616997868383e-17) + r;
  return WithSignOf(x, eighths * 0.7853981633974483 + rest);
}

INLINE Vector Round(Vector x) {
  const Vector size = Abs(x);
  return size < 0x1p52 ? WithSignOf(x, (size + 0x1p52) - 0x1p52) : x;
}

// These must be exact where their result can be, which takes more than a double's precision. So
// they are those of the libm that the worker has loaded, like Paddle's.
[[gnu::noinline, gnu::unused]] static Vector Log2(Vector x) {
  for (long i = 0; i < kLanes; ++i) x[i] = __builtin_log2(x[i]);
  return x;
}

[[gnu::noinline, gnu::unused]] static Vector Log10(Vector x) {
  for (long i = 0; i < kLanes; ++i) x[i] = __builtin_log10(x[i]);
  return x;
}

[[gnu::noinline, gnu::unused]] static Vector Power(Vector x, Vector y) {
  for (long i = 0; i < kLanes; ++i) x[i] = __builtin_pow(x[i], y[i]);
  return x;
}

// The sine of x plus that many quarter turns, 0 or 1.
[[gnu::noinline, gnu::unused]] static Vector SinOfTurned(Vector x, int quarters) {
  constexpr double kLargestPlainAngle = 0x1p20;
  constexpr double kQuarter[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e0p-69,
                                 0x1.b839a252049c1p-104};  // 33 bits each, and the rest.
  const Vector rounded = x * 0.6366197723675814 + kRounder;
  const Vector n = rounded - kRounder;
  const Vector r = x - n * kQuarter[0] - n * kQuarter[1] - (n * kQuarter[2] + n * kQuarter[3]);
  const Bits quadrant = (Bits)rounded + quarters;
  const Vector series =
      Polynomial(r * r, -0.16666666666666666, 0.008333333333333331, -0.0001984126984126506,
                 2.7557319219335453e-06, -2.5052106231157904e-08, 1.605853141458901e-10,
                 -7.586685070091267e-13);
  const Vector sine = WithSignOf(r, MultiplyAdd(Abs(r) * (r * r), series, Abs(r)));
  const Vector cosine = Polynomial(r * r, 1.0, -0.5, 0.04166666666666664, -0.0013888888888880767,
                                   2.480158729368715e-05, -2.755731556415141e-07,
                                   2.0875886390883725e-09, -1.1367978191553177e-11);
  Vector y = (quadrant & 1) != 0 ? cosine : sine;
  y = (quadrant & 2) != 0 ? -y : y;
  if (MaxOfLanes(Abs(x))[0] <= kLargestPlainAngle) return y;
  for (long i = 0; i < kLanes; ++i) {
    if (Abs(x)[i] > kLargestPlainAngle) y[i] = quarters ? __builtin_cos(x[i]) : __builtin_sin(x[i]);
  }
  return y;
}
