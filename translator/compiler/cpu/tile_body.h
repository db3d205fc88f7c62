#pragma once

// The half of tiling that looks at single clusters: along which axes each can be tiled, and the
// program that does one tile of a chain of them.

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "translator/compiler/cpu/tiling.h"

namespace sotd::compiler {

// A cluster whose work falls into independent parts along an axis of its domain.
struct TiledCluster {
  const Cluster* cluster = nullptr;
  int64_t axis = 0;
};

bool CanTile(const Layout& layout, const TiledCluster& tiled, const Target& target);

// Whether the member takes only a tile of this operand, rather than all of it.
bool IsTiledWith(const Node& member, size_t operand, int64_t axis);

// `locals` are the stored members that no cluster outside the loop uses. They exist only tile by
// tile.
TileLoop ExtractTileLoop(const Layout& layout, const std::vector<TiledCluster>& tiled_clusters,
                         const std::set<NodeId>& locals, const Size& count);

}  // namespace sotd::compiler
