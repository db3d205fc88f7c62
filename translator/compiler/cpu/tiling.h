#pragma once

// Loop tiling across clusters. Where clusters hand large values to one another, it joins them into
// a loop that takes one *tile* of rows, heads or images at a time through them all. Those values
// then stay in the cache, and never exist whole. It runs after fusion. The loop's body is a program
// that goes through fusion and the later passes again, so it may have tile loops of its own.
//
//   s = q @ k; p = softmax s; y = p @ v    becomes    for each head: all three, on that head alone

#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

// Work that is done `count` times, each for one tile of the tensors: some rows, heads or images.
struct TileLoop {
  // An array that the body reads or writes. It moves on by `stride` elements with each tile.
  struct Argument {
    NodeId array = 0;
    Size stride;
  };

  Size count;
  Layout body;
  std::vector<Argument> arguments;
};

// `of_points` is for a program with derivatives, whose rows are points. See partial_sums.h.
std::vector<Cluster> FormTileLoops(const Layout& layout, std::vector<Cluster> clusters,
                                   const Target& target, bool of_points = false);

}  // namespace sotd::compiler
