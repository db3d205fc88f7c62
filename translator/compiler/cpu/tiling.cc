// A *chain* is the clusters of one tile loop. It starts at a cluster with a large result, and grows
// while the next user of its values can be tiled so that each of its tiles reads only the same tile
// of those values. Clusters in between, which need nothing of the chain, move before it. A chain of
// points also passes over users that cannot be tiled. They move after it, with all that needs them.

#include "translator/compiler/cpu/tiling.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "translator/compiler/cpu/memory.h"
#include "translator/compiler/cpu/tile_body.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

constexpr size_t kMostClustersMoved = 16;

// Finds the numbers of tiles that divide the tiled extent of every cluster in a chain evenly.
class Division {
 public:
  // Each tile must get at least `fewest` of the extent, whatever values the symbols have.
  void Add(const Size& extent, int64_t fewest) {
    std::vector<Size::Term> terms;
    if (extent.is_exact()) terms = extent.terms();
    Size::Term term = terms.size() == 1 ? terms[0] : Size::Term{1, {}};
    most_ = std::min(most_, term.coefficient / fewest);
    if (!common_) common_ = term;
    common_->coefficient = std::gcd(common_->coefficient, term.coefficient);
    std::vector<Size> shared;
    std::ranges::set_intersection(common_->factors, term.factors, std::back_inserter(shared),
                                  Size::Order());
    common_->factors = std::move(shared);
  }

  // In rising order. Each count includes the symbols that all extents have as factors, so a
  // symbolic batch gets a tile for each item. An axis shorter than kFewestTiles gets a tile for
  // each index, so that the body can be tiled along the next axis.
  std::vector<Size> Counts() const {
    std::vector<Size> counts;
    const int64_t most = std::min(most_, common_->coefficient);
    const int64_t fewest = std::clamp<int64_t>(common_->coefficient, 2, kFewestTiles);
    for (int64_t n = common_->factors.empty() ? fewest : 1; n <= most; ++n) {
      if (common_->coefficient % n == 0) counts.push_back(Size::Sum({{n, common_->factors}}));
    }
    return counts;
  }

 private:
  std::optional<Size::Term> common_;
  int64_t most_ = 4096;
};

// The axis that is outermost in the memory of the node's buffer, if the node spans all of that.
// Each index on it then has a *slab*: one contiguous piece of the buffer.
std::optional<int64_t> OutermostAxis(const Layout& layout, NodeId id) {
  const Placement& placement = layout.placements[id];
  const Size whole = CountOf(layout.graph[placement.owner].shape);
  for (int64_t axis = 0; axis < std::ssize(placement.strides); ++axis) {
    if (placement.strides[axis] * layout.graph[id].shape[axis] == whole) return axis;
  }
  return std::nullopt;
}

bool Reads(const Layout& layout, const Cluster& cluster, const std::set<NodeId>& owners) {
  return std::ranges::any_of(cluster.members, [&](NodeId id) {
    return std::ranges::any_of(layout.graph[id].operands, [&](NodeId operand) {
      return owners.contains(layout.placements[operand].owner);
    });
  });
}

NodeId LargestStored(const Layout& layout, const Cluster& cluster) {
  return std::ranges::max(cluster.stored, {},
                          [&](NodeId id) { return Typical(CountOf(layout.graph[id].shape)); });
}

class Chain {
 public:
  Chain(const Layout& layout, const Target& target, bool of_points)
      : layout_(layout), graph_(layout.graph), target_(target), of_points_(of_points) {}

  const std::vector<TiledCluster>& tiled_clusters() const { return tiled_clusters_; }

  bool Feeds(const Cluster& cluster) const { return Reads(layout_, cluster, written_); }

  // Adds the cluster to the chain, if it can be tiled along with the others.
  bool Extend(const Cluster& cluster) {
    const std::optional<int64_t> axis =
        tiled_clusters_.empty() ? OutermostAxis(layout_, LargestStored(layout_, cluster))
                                : AxisOfUses(cluster);
    if (!axis || !CanTile(layout_, {&cluster, *axis}, target_)) return false;
    const TiledCluster tiled = {&cluster, *axis};
    Division division = division_;
    division.Add(cluster.domain[*axis], FewestRows(tiled));
    if (division.Counts().empty() || Scatters(tiled)) return false;

    division_ = std::move(division);
    tiled_clusters_.push_back(tiled);
    for (const NodeId id : cluster.stored) {
      const NodeId owner = layout_.placements[id].owner;
      written_.insert(owner);
      if (owner == id && OutermostAxis(layout_, id) == axis) in_slabs_.insert(id);
    }
    return true;
  }

  // The fewest tiles that bring a value of this size down to kBestTileBytes, or else the most that
  // are still worth their calls.
  std::optional<Size> CountFor(const Size& bytes) const {
    std::optional<Size> best;
    for (const Size& count : division_.Counts()) {
      const Size tile = bytes / count;
      if (Typical(tile) < (of_points_ && !best ? kSmallestPointsTileBytes : kSmallestTileBytes))
        break;
      best = count;
      if (tile.is_constant() &&
          tile.hint() <= (of_points_ ? 2 * kSmallestTileBytes : kBestTileBytes))
        break;
    }
    return best;
  }

 private:
  bool IsWritten(NodeId id) const { return written_.contains(layout_.placements[id].owner); }

  // The axis to tile the cluster along: the outermost one of each operand that the chain has
  // written. Nothing if those differ.
  std::optional<int64_t> AxisOfUses(const Cluster& cluster) const {
    std::optional<int64_t> axis;
    for (const NodeId id : cluster.members) {
      const Node& node = graph_[id];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId operand = node.operands[i];
        if (!IsWritten(operand)) continue;
        const std::optional<int64_t> outermost = OutermostAxis(layout_, operand);
        if (!in_slabs_.contains(layout_.placements[operand].owner) || !outermost ||
            *outermost != axis.value_or(*outermost) || !IsTiledWith(node, i, *outermost)) {
          return std::nullopt;
        }
        axis = outermost;
      }
    }
    return axis;
  }

  // Whether the cluster is a product whose result is larger than its operands, and whose tiles
  // would not be contiguous in it. It is then better for a new chain to start at that product.
  bool Scatters(const TiledCluster& tiled) const {
    const NodeId id = tiled.cluster->root();
    const auto size = [&](NodeId x) { return Typical(CountOf(graph_[x].shape)); };
    return graph_[id].primitive == Primitive::kMatMul && OutermostAxis(layout_, id) != tiled.axis &&
           std::ranges::all_of(graph_[id].operands, [&](NodeId x) { return size(x) < size(id); });
  }

  int64_t FewestRows(const TiledCluster& tiled) const {
    const Node& node = graph_[tiled.cluster->root()];
    for (size_t i = 0; i < 2 && node.primitive == Primitive::kMatMul; ++i) {
      if (IsTiledWith(node, i, tiled.axis)) continue;
      const Node& untiled = graph_[node.operands[i]];
      const bool is_cached = Typical(BytesOf(untiled.shape, untiled.dtype)) <= kLargeValueBytes;
      return !is_cached ? kRowsOfTile : of_points_ ? kPointsOfTile : kRowsOfCachedTile;
    }
    return 1;
  }

  const Layout& layout_;
  const Graph& graph_;
  const Target& target_;
  bool of_points_;
  std::vector<TiledCluster> tiled_clusters_;
  Division division_;
  std::set<NodeId> written_;   // The owners of the buffers that the chain writes.
  std::set<NodeId> in_slabs_;  // Those of them in which each tile is contiguous.
};

class Former {
 public:
  Former(const Layout& layout, std::vector<Cluster> clusters, const Target& target, bool of_points)
      : layout_(layout),
        clusters_(std::move(clusters)),
        last_touches_(LastTouches(layout, clusters_)),
        target_(target),
        of_points_(of_points) {}

  std::vector<Cluster> Run() && {
    for (size_t next = 0; next < clusters_.size();) {
      const std::optional<size_t> end = TakeChainFrom(next);
      if (!end) result_.push_back(clusters_[next]);
      next = end.value_or(next + 1);
    }
    // A tile loop may have come between an epilogue and its producer, or have taken that.
    for (size_t i = 0; i < result_.size(); ++i) {
      std::optional<Epilogue>& epilogue = result_[i].epilogue;
      if (epilogue && (i == 0 || result_[i - 1].members != std::vector{epilogue->producer}))
        epilogue.reset();
    }
    return std::move(result_);
  }

 private:
  // The clusters that a chain has passed over.
  struct Postponed {
    std::set<size_t> indices;
    std::set<NodeId> written;  // Owners.
  };

  Size BytesOfNode(NodeId id) const {
    return BytesOf(layout_.graph[id].shape, layout_.graph[id].dtype);
  }
  bool IsLarge(const Size& bytes) const {
    return MayBeLarge(bytes) || (of_points_ && Typical(bytes) >= kLargePointsBytes);
  }

  // Gives the index of the chain's last cluster.
  size_t Grow(Chain& chain, size_t first, Postponed& postponed) const {
    size_t last = first;
    for (size_t i = first + 1; i < clusters_.size() && i <= last + kMostClustersMoved; ++i) {
      const Cluster& cluster = clusters_[i];
      if (OverwritesInput(layout_, cluster)) break;
      const bool must_wait = Reads(layout_, cluster, postponed.written);
      if (!must_wait && !chain.Feeds(cluster)) continue;
      if (!must_wait && chain.Extend(cluster)) {
        last = i;
        continue;
      }
      if (!of_points_) break;
      postponed.indices.insert(i);
      for (const NodeId id : cluster.stored) postponed.written.insert(layout_.placements[id].owner);
    }
    std::erase_if(postponed.indices, [&](size_t index) { return index > last; });
    return last;
  }

  // Appends a tile loop that starts at cluster `first`, and returns the index of the cluster after
  // it. Nothing if that would keep no large value out of memory.
  std::optional<size_t> TakeChainFrom(size_t first) {
    const Cluster& head = clusters_[first];
    if (head.epilogue && !of_points_) return std::nullopt;
    Chain chain(layout_, target_, of_points_);
    if (head.stored.empty() || !IsLarge(BytesOfNode(LargestStored(layout_, head))) ||
        !chain.Extend(head)) {
      return std::nullopt;
    }
    Postponed postponed;
    const size_t last = Grow(chain, first, postponed);
    // An epilogue does the same for less.
    if (chain.tiled_clusters().size() == 2 && clusters_[last].epilogue) return std::nullopt;
    const auto is_needed_later = [&](NodeId id) {
      return last_touches_[id] > last || std::ranges::any_of(postponed.indices, [&](size_t index) {
               return Reads(layout_, clusters_[index], {id});
             });
    };

    Cluster joined;
    std::set<NodeId> locals;
    std::set<const Cluster*> taken;
    Size largest = 0;
    for (const TiledCluster& tiled : chain.tiled_clusters()) {
      taken.insert(tiled.cluster);
      joined.members.insert(joined.members.end(), tiled.cluster->members.begin(),
                            tiled.cluster->members.end());
      for (const NodeId id : tiled.cluster->stored) {
        if (layout_.placements[id].owner != id || layout_.ports.contains(id) ||
            is_needed_later(id)) {
          joined.stored.push_back(id);
          continue;
        }
        locals.insert(id);
        if (Typical(BytesOfNode(id)) > Typical(largest)) largest = BytesOfNode(id);
      }
    }
    const std::optional<Size> count = IsLarge(largest) ? chain.CountFor(largest) : std::nullopt;
    if (!count) return std::nullopt;

    for (size_t i = first; i <= last; ++i) {
      if (!taken.contains(&clusters_[i]) && !postponed.indices.contains(i))
        result_.push_back(clusters_[i]);
    }
    joined.tile_loop = std::make_shared<TileLoop>(
        ExtractTileLoop(layout_, chain.tiled_clusters(), locals, *count));
    result_.push_back(std::move(joined));
    return MoveToEnd(postponed.indices, last + 1);
  }

  // Moves those clusters to just before `end`, over some that are done. Gives their new start.
  size_t MoveToEnd(const std::set<size_t>& indices, size_t end) {
    for (const size_t index : indices | std::views::reverse)
      std::swap(clusters_[index], clusters_[--end]);
    if (!indices.empty()) last_touches_ = LastTouches(layout_, clusters_);
    return end;
  }

  const Layout& layout_;
  std::vector<Cluster> clusters_;
  std::vector<size_t> last_touches_;
  const Target& target_;
  bool of_points_;
  std::vector<Cluster> result_;
};

}  // namespace

std::vector<Cluster> FormTileLoops(const Layout& layout, std::vector<Cluster> clusters,
                                   const Target& target, bool of_points) {
  return Former(layout, std::move(clusters), target, of_points).Run();
}

}  // namespace sotd::compiler
