#pragma once

// How one step divides into tiles, and the program of a tile.

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "translator/compiler/cpu/tiling.h"

namespace sotd::compiler {

// A step whose work falls into independent parts along an axis of its domain.
struct Cut {
  const Step* step = nullptr;
  int64_t axis = 0;
};

bool CanCut(const Layout& layout, const Cut& cut, const Target& target);

// Whether the member takes only a tile of this operand, rather than all of it.
bool IsCutWith(const Node& member, size_t operand, int64_t axis);

// `locals` are the stored members that no other step uses.
TileLoop ExtractTileLoop(const Layout& layout, const std::vector<Cut>& cuts,
                         const std::set<NodeId>& locals, const Size& count);

}  // namespace sotd::compiler
