#pragma once

// Compiles a function once for each width of vectors; the loader picks the widest that the CPU has.
#if defined(__x86_64__)
#define SOTD_FOR_EACH_VECTOR_UNIT \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SOTD_FOR_EACH_VECTOR_UNIT
#endif
