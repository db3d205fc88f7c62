#pragma once

// The numbers that fit the passes and kernels to a CPU's caches and registers. Sizes count elements
// unless their name says bytes.

#include <algorithm>
#include <array>
#include <cstdint>

#include "translator/compiler/ir/dims.h"
#include "translator/sir/meta.h"

// Those that the kernel library needs too. Each source starts with them.
#define SOTD_LIBRARY_CONSTANTS(X)                                                            \
  /* A product takes its right operand in blocks of this size, and of at most this depth. */ \
  X(kBlockBytes, 1 << 18)                                                                    \
  X(kDeepestBlock, 384)                                                                      \
  /* So few rows of its left operand do not pay for packing. */                              \
  X(kFewRows, 12)                                                                            \
  /* Up to this many do not pay for a pass that only packs. */                               \
  X(kMostStreamingRows, 24)                                                                  \
  /* It packs this many strips of its left operand at a time. */                             \
  X(kStripsAtOnce, 8)                                                                        \
  /* The room for those, with 8 rows each and two vectors to spare in each row. */           \
  X(kStripsElements, kStripsAtOnce * 8 * (kDeepestBlock + 32))                               \
  /* Winograd's method takes this many patches of an image at a time. */                     \
  X(kMostPatches, 72)                                                                        \
  X(kCacheLineBytes, 64)                                                                     \
  /* An element that is being sorted, with its position. */                                  \
  X(kSortEntryBytes, 16)                                                                     \
  /* A hash table has up to this many slots for each index, and more than half as many. */   \
  X(kSlotsPerIndex, 8)

namespace sotd::compiler {

#define SOTD_DEFINE(name, value) inline constexpr int64_t name = (value);
SOTD_LIBRARY_CONSTANTS(SOTD_DEFINE)
#undef SOTD_DEFINE

inline constexpr int64_t kWidestVectorBytes = 64;
// Addresses this far apart share a set of the first-level cache. A loop over a dozen arrays of such
// a size would evict its own lines, so each array is a little longer.
inline constexpr int64_t kCacheWayBytes = 4096;
inline constexpr int64_t kStaggerBytes = 5 * kCacheLineBytes;

inline int64_t MostLanesOf(sir::DType dtype) { return kWidestVectorBytes / sir::ByteCount(dtype); }
inline Size BytesOf(const Shape& shape, sir::DType dtype) {
  return CountOf(shape) * sir::ByteCount(dtype);
}
inline int64_t DivideRoundingUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// A value of this size crowds the second-level cache.
inline constexpr int64_t kLargeValueBytes = 1 << 19;
// A tile of this size and a product's block fit in that cache together.
inline constexpr int64_t kBestTileBytes = 1 << 17;
// Below this, the calls of a tile cost more than its work.
inline constexpr int64_t kSmallestTileBytes = 1 << 14;

// The lines that a band loop holds take about this much, unless a band then has too few pixels to
// pay for packing the weights again.
inline constexpr int64_t kBandBytes = 3 << 16;
inline constexpr int64_t kPixelsOfBand = 96;

inline constexpr int64_t kFewestTiles = 4;
// A region with derivatives keeps many values of each point alive. So smaller values than those
// crowd the cache, and a tile has about this many points.
inline constexpr int64_t kLargePointsBytes = 1 << 17;
inline constexpr int64_t kPointsOfTile = 96;
// Where their number has no better divisor, such a tile is still better than none.
inline constexpr int64_t kSmallestPointsTileBytes = 1 << 12;

// Symbolic sizes may be far above the typical.
inline bool MayBeLarge(const Size& bytes) {
  return Typical(bytes) >= (bytes.is_constant() ? kLargeValueBytes : kSmallestTileBytes);
}

// The shapes of a micro-tile: the part of a product's result that is held in registers.
inline constexpr auto kMicroTileRows = std::to_array<int64_t>({1, 2, 4, 6, 8});
inline constexpr auto kMicroTileVectors = std::to_array<int64_t>({1, 2, 3, 4, 8});
// What packing adds to the columns of an operand: a panel's columns, and a strip's rows.
inline int64_t MostPaddingOf(sir::DType dtype) {
  return std::ranges::max(kMicroTileVectors) * MostLanesOf(dtype) +
         std::ranges::max(kMicroTileRows);
}

// From this depth on, summing a vector's lanes is a small part of a dot product.
inline constexpr int64_t kLongDot = 128;
// Up to this many rows, dot products beat transposing the right operand: long ones, and short ones.
inline constexpr int64_t kFewDotRows = 8;
inline constexpr int64_t kFewShortDotRows = 2;
// Up to this many multiplications, each product of a batch takes less time than a routine's call.
inline constexpr int64_t kTinyProduct = 256;
// From this many rows on, a product can pay for transposing an operand as it packs it.
inline constexpr int64_t kRowsWorthPacking = 32;
// What it costs to transpose one element, in multiply-adds of vectors: by a copy, and in packing.
inline constexpr double kTransposeCost = 2;
inline constexpr double kPackingCost = 0.75;
// Each tile of a product packs the untiled operand again. A tile needs this many rows to pay for
// that: the first if the operand stays in the cache, and otherwise the second.
inline constexpr int64_t kRowsOfCachedTile = 192;
inline constexpr int64_t kRowsOfTile = 512;
// A product with such a right operand, and more than this many rows, gains from oneDNN.
inline constexpr int64_t kLargeOperandBytes = 1 << 20;
inline constexpr int64_t kManyRows = 64;
// The tiles of AMX have this many rows, and twice the depth.
inline constexpr int64_t kMatrixUnitRows = 16;
// Up to this many rows, a product reads a right operand as fast where it lies as if it were packed.
inline constexpr int64_t kStreamedRows = 2;

// Packing a convolution's weights costs as much as they are large, and unfolding its image as much
// as the windows are. The ratio of the two is that of filters to pixels. Against oneDNN's
// convolution, unfolding wins up to this
// many pixels for each filter, or to the second number if the filters are 1 x 1.
inline constexpr int64_t kPixelsPerFilter = 2;
inline constexpr int64_t kPixelsPerPointFilter = 8;
// With more pixels than these, our packing of the weights is spread over enough work.
inline constexpr int64_t kFewPixels = 32;
// oneDNN's vectors run along the channels that it writes. So the gradient of an image with up to
// this many is unfolded, unless that takes too much memory.
inline constexpr int64_t kFewFoldedChannels = 7;
inline constexpr int64_t kMostUnfoldedBytes = 1 << 26;
// With a stride, its kernels are short too. Unfolding then wins up to this many channels, while
// the windows stay in a cache.
inline constexpr int64_t kFewStridedChannels = 16;
inline constexpr int64_t kMostCachedWindowBytes = 1 << 21;

// A block of an implicit product has all taps of some channels. With fewer than these, copying them
// takes longer than multiplying.
inline constexpr int64_t kFewestChannelsOfBlock = 6;

// With so few channels in its result, a convolution is better rewritten.
inline constexpr int64_t kFewChannels = 4;

// With fewer channels or filters, Winograd's transforms cost more than they save.
inline constexpr int64_t kWinogradChannels = 16;
// Filters with two taps along a side save less, so their transforms need this many patches.
inline constexpr int64_t kPatchesForTwoTaps = 40;
// With fewer patches, it takes longer to read transformed filters than to transform them.
inline constexpr int64_t kPatchesWorthStoring = 12;

// A depthwise convolution holds a row of its window in registers, if that is no wider than this.
inline constexpr int64_t kWidestRowOfTaps = 7;
// So many pixels in a line of its result share their loads.
inline constexpr int64_t kMostNeighbours = 8;
// In a line of this many, few of its vectors meet the padding.
inline constexpr int64_t kLongLine = 48;
// oneDNN takes one with a wider window than this.
inline constexpr int64_t kWidestDepthwise = 31;
// A depthwise weight gradient sums this many taps at a time, in registers.
inline constexpr int64_t kMostTapsAtOnce = 8;

// Gathers and scatters ask for the rows of such a table this many turns ahead.
inline constexpr int64_t kUncachedTableBytes = 1 << 21;
inline constexpr int64_t kRowsAhead = 16;
// The processor follows rows of this length by itself.
inline constexpr int64_t kLongRowBytes = 1 << 12;

// A nest loads elements that are up to this far apart faster than a transposition moves them.
inline constexpr int64_t kNearStride = 4;

// Rows up to this length may be taken side by side, one in each lane.
inline constexpr int64_t kShortRow = 64;
// In cheap ops on a vector: a costly one, a reduction of a vector's lanes, and a load and a store
// of one lane.
inline constexpr double kCostOfFunction = 12;
inline constexpr double kCostOfFold = 24;
inline constexpr double kCostOfLaneLoad = 0.75;
inline constexpr double kCostOfLaneStore = 1.5;
// Rows up to this length get a kernel for just their last vector's number of lanes.
inline constexpr int64_t kRowWorthItsTail = 128;
// Columns are summed in registers over a block of rows of about this size.
inline constexpr int64_t kColumnBlock = 1024;
// Bounds a loop nest's pressure on registers, and the time to compile it.
inline constexpr size_t kMostFusedNodes = 60;
// Each input that a nest overwrites is two streams of memory, and the prefetcher follows only a
// few.
inline constexpr size_t kMostFusedWrites = 6;
// In simple ops on one element: about as long as it takes to wake a thread that spins, or to fetch
// the data from its cache.
inline constexpr int64_t kWorkPerThread = 1 << 14;
// In the same unit: to copy an element to a distant place.
inline constexpr int64_t kWorkPerCopy = 2;

}  // namespace sotd::compiler
