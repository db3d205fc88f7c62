#pragma once

// The numbers that fit the passes and kernels to a CPU's caches and registers. Sizes count elements
// unless their name says bytes.

#include <algorithm>
#include <array>
#include <cstdint>

#include "translator/compiler/ir/dims.h"

// Those that the kernel library needs too. Each module's source starts with them.
#define SOTD_LIBRARY_CONSTANTS(X)                                                            \
  /* A product takes its right operand in blocks of this size, and of at most this depth. */ \
  X(kBlockElements, 1 << 16)                                                                 \
  X(kDeepestBlock, 384)                                                                      \
  /* It packs this many strips of its left operand at a time. */                             \
  X(kStripsAtOnce, 8)                                                                        \
  /* An element that is being sorted, with its position. */                                  \
  X(kSortEntryBytes, 16)

namespace sotd::compiler {

#define SOTD_DEFINE(name, value) inline constexpr int64_t name = (value);
SOTD_LIBRARY_CONSTANTS(SOTD_DEFINE)
#undef SOTD_DEFINE

inline constexpr int64_t kCacheLineBytes = 64;
inline constexpr int64_t kMostLanes = 16;

// A value of this size crowds the second-level cache.
inline constexpr int64_t kLargeValue = 1 << 17;
// A tile of this size and a product's block fit in that cache together.
inline constexpr int64_t kBestTile = 1 << 15;
// Below this, the calls of a tile cost more than its work.
inline constexpr int64_t kSmallestTile = 1 << 12;

// Symbolic sizes may be far above the typical.
inline bool MayBeLarge(const Size& elements) {
  return Typical(elements) >= (elements.is_constant() ? kLargeValue : kSmallestTile);
}

// The shapes of the part of a product's result that is held in registers.
inline constexpr auto kMicroTileRows = std::to_array<int64_t>({1, 2, 4, 6, 8});
inline constexpr auto kMicroTileVectors = std::to_array<int64_t>({1, 2, 3, 4, 8});
// What packing adds to the columns of an operand: a panel's columns, and a strip's rows.
inline constexpr int64_t kMostPadding =
    std::ranges::max(kMicroTileVectors) * kMostLanes + std::ranges::max(kMicroTileRows);

// From this depth on, summing a vector's lanes is a small part of a dot product.
inline constexpr int64_t kLongDot = 128;
// Up to this many rows, dot products beat transposing the right operand: long ones, and short ones.
inline constexpr int64_t kFewDotRows = 8;
inline constexpr int64_t kFewShortDotRows = 2;
// From this many rows on, a product can pay for transposing an operand as it packs it.
inline constexpr int64_t kRowsWorthPacking = 32;
// Of an element, in multiply-adds of vectors.
inline constexpr double kTransposeCost = 2;
// Each tile of a product packs the operand that all share. These many rows pay for that, if the
// operand is no large value, and otherwise.
inline constexpr int64_t kRowsOfCachedTile = 192;
inline constexpr int64_t kRowsOfTile = 512;
// A product with such a right operand, and more than this many rows, gains from oneDNN.
inline constexpr int64_t kLargeOperand = 1 << 18;
inline constexpr int64_t kManyRows = 64;

// The weight gradient of a depthwise convolution holds a row of the window in registers.
inline constexpr int64_t kWidestDepthwise = 31;

// Columns are summed in registers over a block of rows of about this size.
inline constexpr int64_t kColumnBlock = 1024;
// Bounds a loop nest's pressure on registers, and the time to compile it.
inline constexpr size_t kMostFusedNodes = 60;
// In simple ops on one element: about as long as it takes to wake a thread that spins, or to fetch
// the data from its cache.
inline constexpr int64_t kWorkPerThread = 1 << 14;

}  // namespace sotd::compiler
