// C's `fmod`, by long division in base two. Each step is exact.

[[gnu::noinline, gnu::unused]] static Vector Remainder(Vector a, Vector b) {
  const Vector divisor = Abs(b);
  Vector rest = Abs(a) < kInfinity && divisor > 0 ? Abs(a) : Splat(kNan);
  Vector step = divisor;
  long digits = 1;
  for (Bits fits; fits = step + step <= rest, !IsZero(__builtin_convertvector(fits, Integers)); ++digits)
    step = fits ? step + step : step;
  for (; digits > 0; --digits) {
    rest = step <= rest ? rest - step : rest;
    step = step > divisor ? step / 2 : step;
  }
  return rest == a ? a : a < 0 ? -rest : rest;
}
