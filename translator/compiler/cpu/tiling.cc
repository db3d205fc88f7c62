// A chain starts at a step with a large result, and grows while the next user of its values can be
// cut so that each tile needs only the same tile of them. Steps in between, which need nothing of
// the chain, move before it. The body is a program like any other, so it may have tiles of its own.

#include "translator/compiler/cpu/tiling.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "translator/compiler/cpu/memory.h"
#include "translator/compiler/cpu/tile_body.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

constexpr size_t kMostStepsMoved = 16;

// The numbers of tiles into which several extents all divide.
class Division {
 public:
  // A tile must have at least `fewest` of it, whatever the symbols are.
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

  // In rising order. Each has all the symbols that the extents share. A short axis is cut all the
  // way, so that the tiles can go on with the next.
  std::vector<Size> Counts() const {
    constexpr int64_t kFewestTiles = 4;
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

// The axis along which the node spans the whole of its buffer in equal, separate slabs.
std::optional<int64_t> OutermostAxis(const Layout& layout, NodeId id) {
  const Placement& placement = layout.placements[id];
  const Size whole = CountOf(layout.graph[placement.owner].shape);
  for (int64_t axis = 0; axis < std::ssize(placement.strides); ++axis) {
    if (placement.strides[axis] * layout.graph[id].shape[axis] == whole) return axis;
  }
  return std::nullopt;
}

class Chain {
 public:
  Chain(const Layout& layout, const Target& target)
      : layout_(layout), graph_(layout.graph), target_(target) {}

  const std::vector<Cut>& cuts() const { return cuts_; }

  bool Feeds(const Step& step) const {
    return std::ranges::any_of(step.members, [&](NodeId id) {
      return std::ranges::any_of(graph_[id].operands, [&](NodeId x) { return IsWritten(x); });
    });
  }

  // Takes in the step if it can.
  bool Extend(const Step& step) {
    const std::optional<int64_t> axis =
        cuts_.empty() ? OutermostAxis(layout_, step.stored[0]) : AxisOfUses(step);
    if (!axis || !CanCut(layout_, {&step, *axis}, target_)) return false;
    const Cut cut = {&step, *axis};
    Division division = division_;
    division.Add(step.domain[*axis], FewestRows(cut));
    if (division.Counts().empty() || Scatters(cut)) return false;

    division_ = std::move(division);
    cuts_.push_back(cut);
    for (const NodeId id : step.stored) {
      const NodeId owner = layout_.placements[id].owner;
      written_.insert(owner);
      if (owner == id && OutermostAxis(layout_, id) == axis) in_slabs_.insert(id);
    }
    return true;
  }

  // The fewest tiles that bring a value of this size down to the best, or else the most.
  std::optional<Size> CountFor(const Size& elements) const {
    std::optional<Size> best;
    for (const Size& count : division_.Counts()) {
      const Size tile = elements / count;
      if (Typical(tile) < kSmallestTile) break;
      best = count;
      if (tile.is_constant() && tile.hint() <= kBestTile) break;
    }
    return best;
  }

 private:
  bool IsWritten(NodeId id) const { return written_.contains(layout_.placements[id].owner); }

  // The one axis of the step along which it meets the slabs of all that the chain has written.
  std::optional<int64_t> AxisOfUses(const Step& step) const {
    std::optional<int64_t> axis;
    for (const NodeId id : step.members) {
      const Node& node = graph_[id];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId operand = node.operands[i];
        if (!IsWritten(operand)) continue;
        const std::optional<int64_t> outermost = OutermostAxis(layout_, operand);
        if (!in_slabs_.contains(layout_.placements[operand].owner) || !outermost ||
            *outermost != axis.value_or(*outermost) || !IsCutWith(node, i, *outermost)) {
          return std::nullopt;
        }
        axis = outermost;
      }
    }
    return axis;
  }

  // Whether a tile would be spread over a result that is larger than the operands. A chain that
  // starts with that result does better.
  bool Scatters(const Cut& cut) const {
    const NodeId id = cut.step->members[0];
    const auto size = [&](NodeId x) { return Typical(CountOf(graph_[x].shape)); };
    return graph_[id].primitive == Primitive::kMatMul && OutermostAxis(layout_, id) != cut.axis &&
           std::ranges::all_of(graph_[id].operands, [&](NodeId x) { return size(x) < size(id); });
  }

  int64_t FewestRows(const Cut& cut) const {
    const Node& node = graph_[cut.step->members[0]];
    for (size_t i = 0; i < 2 && node.primitive == Primitive::kMatMul; ++i) {
      if (IsCutWith(node, i, cut.axis)) continue;
      const bool is_cached = Typical(CountOf(graph_[node.operands[i]].shape)) <= kLargeValue;
      return is_cached ? kRowsOfCachedTile : kRowsOfTile;
    }
    return 1;
  }

  const Layout& layout_;
  const Graph& graph_;
  const Target& target_;
  std::vector<Cut> cuts_;
  Division division_;
  std::set<NodeId> written_;   // Owners.
  std::set<NodeId> in_slabs_;  // Those of them in which each tile is one stretch.
};

class Former {
 public:
  Former(const Layout& layout, const std::vector<Step>& steps, const Target& target)
      : layout_(layout),
        steps_(steps),
        last_touches_(LastTouches(layout, steps)),
        target_(target) {}

  std::vector<Step> Run() && {
    for (size_t next = 0; next < steps_.size();) {
      const std::optional<size_t> end = TakeChainFrom(next);
      if (!end) result_.push_back(steps_[next]);
      next = end.value_or(next + 1);
    }
    return std::move(result_);
  }

 private:
  size_t IndexOf(const Cut& cut) const { return cut.step - steps_.data(); }
  Size ElementsOf(NodeId id) const { return CountOf(layout_.graph[id].shape); }

  // Returns where the steps go on, or nothing if no chain from here is worth its tiles.
  std::optional<size_t> TakeChainFrom(size_t first) {
    const Step& head = steps_[first];
    Chain chain(layout_, target_);
    if (head.stored.empty() || !MayBeLarge(ElementsOf(head.stored[0])) || !chain.Extend(head)) {
      return std::nullopt;
    }
    size_t last = first;
    for (size_t i = first + 1; i < steps_.size() && i <= last + kMostStepsMoved; ++i) {
      if (OverwritesInput(layout_, steps_[i])) break;
      if (!chain.Feeds(steps_[i])) continue;
      if (!chain.Extend(steps_[i])) break;
      last = i;
    }

    Step joined;
    std::set<NodeId> locals;
    Size largest = 0;
    for (const Cut& cut : chain.cuts()) {
      joined.members.insert(joined.members.end(), cut.step->members.begin(),
                            cut.step->members.end());
      for (const NodeId id : cut.step->stored) {
        if (layout_.placements[id].owner != id || layout_.ports.contains(id) ||
            last_touches_[id] > last) {
          joined.stored.push_back(id);
          continue;
        }
        locals.insert(id);
        if (Typical(ElementsOf(id)) > Typical(largest)) largest = ElementsOf(id);
      }
    }
    const std::optional<Size> count = MayBeLarge(largest) ? chain.CountFor(largest) : std::nullopt;
    if (!count) return std::nullopt;

    auto cut = chain.cuts().begin();
    for (size_t i = first; i <= last; ++i) {
      if (i == IndexOf(*cut)) {
        ++cut;
      } else {
        result_.push_back(steps_[i]);
      }
    }
    joined.tile_loop =
        std::make_shared<TileLoop>(ExtractTileLoop(layout_, chain.cuts(), locals, *count));
    result_.push_back(std::move(joined));
    return last + 1;
  }

  const Layout& layout_;
  const std::vector<Step>& steps_;
  const std::vector<size_t> last_touches_;
  const Target& target_;
  std::vector<Step> result_;
};

}  // namespace

std::vector<Step> FormTileLoops(const Layout& layout, const std::vector<Step>& steps,
                                const Target& target) {
  return Former(layout, steps, target).Run();
}

}  // namespace sotd::compiler
