// Products whose operands are rounded to bfloat16, and summed in float32. Two neighbours along the
// depth share the bits of one float, the first in the lower half. The portable form follows the
// instructions: ties round to even, and subnormal operands count as zero. The instructions are
// spelled in assembly, since each version of GCC has other built-ins for them.

using Pairs [[gnu::vector_size(sizeof(Vector))]] = unsigned;

// In the upper half of each lane.
INLINE Pairs RoundedToBfloat16(Vector x) {
  const Pairs bits = (Pairs)x, sign = bits & 0x80000000;
  const Pairs rounded = x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return Abs(x) < __FLT_MIN__ ? sign : rounded & 0xffff0000;
}

INLINE Vector Paired(Vector first, Vector second) {
  return (Vector)(RoundedToBfloat16(first) >> 16 | RoundedToBfloat16(second));
}

// Of the neighbours in two vectors that follow each other.
INLINE Vector PairedNeighbours(Vector low, Vector high) {
#if defined(__AVX512BF16__) && LANES == 16
  Vector pairs;
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs) : "v"(high), "v"(low));
  return pairs;
#else
  return Paired(Shuffled(low, high, 2 * kPlace), Shuffled(low, high, 2 * kPlace + 1));
#endif
}

// `to` may be `from`.
[[gnu::noipa]] static void RoundPanel(const float* from, float* to, long depth,
                                      long width) {
  for (long k = 0; k < depth; k += 2, from += 2 * width, to += width) {
    for (long i = 0; i < width; i += kLanes) {
      const Vector second = k + 1 < depth ? Load(from + width + i, kLanes) : Vector{};
      Store(to + i, Paired(Load(from + i, kLanes), second), kLanes);
    }
  }
}

[[gnu::noipa]] static Strips RoundStrips(const Strips& from, float* to, long rows,
                                         long height, long depth) {
  const long pairs = (depth + 1) / 2, stride = RoundUp(pairs, kLanes);
  // The rows of a transposed operand are its vectors. Each store is mended by the next.
  if (from.step != 1 && from.row_stride == 1 && height <= kLanes) {
    const long gap = pairs * height + kLanes;
    for (long row = 0; row < rows; row += height) {
      const float* strip = from.first + row / height * from.gap;
      const long count = Least(height, rows - row);
      for (long k = 0; k < depth; k += 2, strip += 2 * from.step) {
        const Vector second = k + 1 < depth ? Load(strip + from.step, count) : Vector{};
        Store(to + row / height * gap + k / 2 * height, Paired(Load(strip, count), second), kLanes);
      }
    }
    return {to, height, 1, gap};
  }
  for (long row = 0; row < rows; ++row) {
    const float* const line = from.first + row / height * from.gap + row % height * from.row_stride;
    const auto at = [&](long k) {
      if (k >= depth) return Vector{};
      if (from.step == 1) return Load(line + k, depth - k);
      return Gather(line + k * from.step, from.step, depth - k);
    };
    for (long k = 0; k < depth; k += 2 * kLanes)
      Store(to + row * stride + k / 2, PairedNeighbours(at(k), at(k + kLanes)), kLanes);
  }
  return {to, 1, stride, height * stride};
}

const Rounding kToBfloat16 = {RoundPanel, RoundStrips};

struct Bfloat16Arithmetic {
  INLINE static Vector AddProducts(const float* a, Vector b, Vector sum) {
    using Pair [[gnu::may_alias]] = unsigned;
    const Pairs x = *(const Pair*)a - Pairs{}, y = (Pairs)b;
#if defined(__AVX512BF16__) && LANES == 16
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
    return sum;
#else
    sum = MultiplyAdd((Vector)(x & 0xffff0000), (Vector)(y & 0xffff0000), sum);
    return MultiplyAdd((Vector)(x << 16), (Vector)(y << 16), sum);
#endif
  }
};
