// What kernels of both precisions share. The library is C++17 for GCC and Clang, so no lambda may
// capture a structured binding.

#define INLINE [[gnu::always_inline]] inline
// The worker passes an array of words, which a kernel sees as a struct. GCC heeds `restrict` on
// members, but not on local variables. Clang does without it.
#define KERNEL(name)                                                                          \
  extern "C" [[gnu::visibility("default")]] bool kernel_##name(                               \
      const Operands_##name* __restrict operands, char* __restrict workspace, long chunk_index, \
      long chunk_count)

using Bool = unsigned char;

INLINE long Least(long a, long b) { return a < b ? a : b; }
INLINE long Most(long a, long b) { return a < b ? b : a; }
INLINE long DivideRoundingUp(long a, long b) { return (a + b - 1) / b; }
INLINE long RoundUp(long a, long b) { return DivideRoundingUp(a, b) * b; }
INLINE double RealOf(long bits) { return __builtin_bit_cast(double, bits); }
