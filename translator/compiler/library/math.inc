// Elementary functions, within 3 units in the last place. NaN and infinities are as in libm.
// The polynomials interpolate at Chebyshev nodes.

// Coefficients from the constant one up.
INLINE Vector Polynomial(Vector, float last) { return Splat(last); }
template <typename... Floats>
INLINE Vector Polynomial(Vector x, float first, Floats... rest) {
  return MultiplyAdd(Polynomial(x, rest...), x, Splat(first));
}

constexpr int kSignBit = -0x7fffffff - 1;
constexpr float kLog2High = 0.693359375f;  // So short that its small multiples are exact.
constexpr float kLog2Low = -2.12194440e-4f;

INLINE Vector Abs(Vector x) { return (Vector)((Integers)x & ~kSignBit); }
INLINE Vector WithSignOf(Vector x, Vector size) {
  return (Vector)((Integers)size | ((Integers)x & kSignBit));
}
INLINE Vector PowerOfTwo(Integers n) { return (Vector)((n + 127) << 23); }

INLINE Vector Exp(Vector x) {
  constexpr float kRounder = 0x1.8p23f;
  x = x < -104.0f ? Splat(-104) : x;
  x = x > 89.0f ? Splat(89) : x;
  const Vector rounded = MultiplyAdd(x, Splat(1.44269504f), Splat(kRounder));
  const Vector n = rounded - kRounder;
  const Vector r = MultiplyAdd(n, Splat(-kLog2Low), MultiplyAdd(n, Splat(-kLog2High), x));
  const Vector power =
      Polynomial(r, 1.0f, 1.0f, 0.5f, 0.166665763f, 0.0416665599f, 0.00836318545f, 0.00139256939f);
#if LANES == 16
  return __builtin_ia32_scalefps512_mask(power, n, power, -1, kCurrentRounding);
#else
  // In two steps, since 2^n alone may be out of range.
  const Integers exponent = (Integers)rounded - (Integers)Splat(kRounder);
  return power * PowerOfTwo(exponent >> 1) * PowerOfTwo(exponent - (exponent >> 1));
#endif
}

INLINE Vector Log(Vector x) {
  constexpr int kRootOfHalf = 0x3f3504f3;
  const Integers is_subnormal = x < 0x1p-126f;
  const Integers bits = (Integers)(is_subnormal ? x * 0x1p23f : x);
  const Integers exponent = ((bits & ~kSignBit) - kRootOfHalf) >> 23;
  const Vector n = __builtin_convertvector(exponent - (is_subnormal & 23), Vector);
  // log(1 + f) = 2 atanh(s) = f - s f + 2 s^3 / 3 + ...
  const Vector f = (Vector)((bits & ~kSignBit) - exponent * (1 << 23)) - 1.0f;
  const Vector s = f / (f + 2.0f);
  const Vector series = s * s * Polynomial(s * s, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
  const Vector small = MultiplyAdd(n, Splat(kLog2Low), MultiplyAdd(s, series - f, f));
  Vector y = MultiplyAdd(n, Splat(kLog2High), small);
  y = x > 0.0f ? y : Splat(__builtin_nanf(""));
  y = x == 0.0f ? Splat(-kInfinity) : y;
  return x == kInfinity ? x : y;
}

INLINE Vector Sigmoid(Vector x) { return 1.0f / (1.0f + Exp(-x)); }

INLINE Vector Tanh(Vector x) {
  const Vector size = Abs(x);
  const Vector series = Polynomial(x * x, -0.333333313f, 0.133329153f, -0.0538739488f,
                                   0.0211109594f, -0.00626911968f);
  const Vector near = MultiplyAdd(size * (x * x), series, size);
  const Vector far = 1.0f - 2.0f / (Exp(size + size) + 1.0f);
  return WithSignOf(x, size < 0.6f ? near : far);
}

INLINE Vector Erf(Vector x) {
  const Vector size = Abs(x) > 4.0f ? Splat(4) : Abs(x);
  const Vector series = Polynomial(x * x, 0.128379166f, -0.37612626f, 0.112835944f, -0.0268542115f,
                                   0.00518908724f, -0.00080168643f, 7.87587487e-05f);
  const Vector log_of_rest =
      Polynomial(size - 1.0f, -1.8496058f, -2.63895345f, -0.843204141f, -0.0413113348f,
                 0.0097325379f, -0.00180944882f, 0.000224030489f, -1.32723617e-05f);
  return WithSignOf(x, size < 1.0f ? MultiplyAdd(size, series, size) : 1.0f - Exp(log_of_rest));
}
