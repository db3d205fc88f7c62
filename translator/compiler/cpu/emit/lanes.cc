#include "translator/compiler/cpu/emit/lanes.h"

#include <algorithm>
#include <set>

#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// What a vector's worth of the nest's arithmetic costs.
struct Work {
  double of_elements = 0;
  double of_rows = 0;
  double of_folds = 0;
};

Work WorkOfNest(const EmitContext& context, const Cluster& nest) {
  Work work;
  for (const NodeId id : nest.members) {
    const Node& node = context.node(id);
    if (IsReduction(node.primitive)) {
      work.of_elements += 1;
      work.of_folds += kCostOfFold;
    } else if (IsPointwise(node.primitive)) {
      (node.shape == nest.domain ? work.of_elements : work.of_rows) +=
          IsCheap(node.primitive) ? 1 : kCostOfFunction;
    }
  }
  return work;
}

double CostOfMemory(const std::vector<Walk>& walks, const Loop& loop, int64_t lanes) {
  double cost = 0;
  for (const auto& [strides, stores] : walks) {
    const bool is_whole = strides[loop.axis] == 0 || strides[loop.axis] == 1;
    cost +=
        is_whole ? 1 : static_cast<double>(lanes) * (stores ? kCostOfLaneStore : kCostOfLaneLoad);
  }
  return cost;
}

// The share of a vector that each turn of the loop takes.
double VectorsPerTurn(const Loop& loop, int64_t lanes) {
  const int64_t turns = Typical(loop.extent);
  return static_cast<double>(DivideRoundingUp(turns, lanes)) / static_cast<double>(turns);
}

struct RowsOfNest {
  size_t loop;  // It leads from one to the next. It is the last loop if there is only one row.
  Size length;
};

// A row is what the nest reduces, or else the loops after the last that fills a vector.
RowsOfNest FindRows(const Cluster& nest, const std::vector<Loop>& loops, int64_t lanes) {
  Size length = loops.back().extent;
  for (size_t k = loops.size() - 1; k-- > 0; length = length * loops[k].extent) {
    const bool is_within =
        nest.axes.empty() ? Typical(loops[k].extent) < lanes : Contains(nest.axes, loops[k].axis);
    if (!is_within) return {k, length};
  }
  return {loops.size() - 1, length};
}

}  // namespace

std::vector<Walk> WalksOf(const EmitContext& context, const Cluster& nest) {
  std::vector<Walk> walks;
  std::set<NodeId> loaded;
  const auto load = [&](NodeId id) {
    if (MemberBehind(context.layout.graph, nest, id) < 0 && loaded.insert(id).second)
      walks.push_back({context.strides(id)});
  };
  for (const NodeId id : nest.members) {
    const Node& node = context.node(id);
    if (std::ranges::count(nest.stored, id) > std::ranges::count(nest.kept, id))
      walks.push_back({context.strides(id), /*stores=*/true});
    if (node.primitive == Primitive::kGather) {
      walks.push_back({StridesBesideIndices(context, node)});
      load(node.operands[1]);
    } else {
      std::ranges::for_each(node.operands, load);
    }
  }
  return walks;
}

Shape StridesBesideIndices(const EmitContext& context, const Node& gather) {
  Shape strides = context.strides(gather.operands[0]);
  strides[gather.as<Axis>().axis] = 0;
  return strides;
}

size_t LoopOfLanes(const EmitContext& context, const Cluster& nest,
                   const std::vector<Loop>& loops) {
  const size_t last = loops.size() - 1;
  const int64_t lanes = LanesOf(context.target, context.PrecisionOf(nest));
  const std::vector<Walk> walks = WalksOf(context, nest);
  const Work work = WorkOfNest(context, nest);
  const auto cost_of_element = [&](const Loop& loop) {
    return (work.of_elements + CostOfMemory(walks, loop, lanes)) * VectorsPerTurn(loop, lanes);
  };
  const auto [across, row] = FindRows(nest, loops, lanes);
  if (across == last || !row.is_constant() || row.hint() > kShortRow) return last;
  const auto length = static_cast<double>(row.hint());
  const double of_one_row = length * cost_of_element(loops[last]) + work.of_rows + work.of_folds;
  const double side_by_side =
      length * cost_of_element(loops[across]) + work.of_rows * VectorsPerTurn(loops[across], lanes);
  return side_by_side < of_one_row ? across : last;
}

}  // namespace sotd::compiler
