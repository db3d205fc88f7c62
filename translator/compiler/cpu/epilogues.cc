#include "translator/compiler/cpu/epilogues.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/products.h"

namespace sotd::compiler {
namespace {

// The columns of its result as its kernel sees that. Nothing if the kernel takes no epilogue.
std::optional<Size> ColumnsOfProducer(const Layout& layout, NodeId id, const Target& target) {
  const Node& node = layout.graph[id];
  if (node.primitive == Primitive::kMatMul) {
    const int64_t column = std::ssize(node.shape) - 1;
    if (CountOf(node.shape) != node.shape[column - 1] * node.shape[column] ||
        GoesToOneDnn(layout.graph, node, target)) {
      return std::nullopt;
    }
    const bool is_transposed = layout.placements[id].strides[column] != 1;
    const Dims order = is_transposed ? Dims{1, 0} : Dims{0, 1};
    const Shape matrix = {node.shape[column - 1], node.shape[column]};
    const Shape& strides = layout.placements[id].strides;
    if (Shape(strides.end() - 2, strides.end()) != DenseStrides(matrix, order)) return std::nullopt;
    return matrix[order[1]];
  }
  const bool makes_images = node.primitive == Primitive::kConvolution ||
                            (node.primitive == Primitive::kConvolutionImageGradient &&
                             node.as<Window>().strides == Dims{1, 1});
  if (makes_images && std::ranges::any_of(PossibleMethods(layout.graph, node, target), IsOneKernel))
    return node.shape[1];
  return std::nullopt;
}

bool IsPointwiseNest(const Layout& layout, const Cluster& nest) {
  const NodeId last = nest.root();
  return IsLoop(layout.graph[last].primitive) && nest.axes.empty() && !Transposes(layout, last) &&
         !OverwritesInput(layout, nest) && !LooksUp(layout.graph, nest);
}

std::optional<Epilogue> AsEpilogue(const Layout& layout, const Cluster& nest, NodeId id,
                                   const Target& target) {
  const Graph& graph = layout.graph;
  if (!IsPointwiseNest(layout, nest)) return std::nullopt;
  const std::optional<Size> columns = ColumnsOfProducer(layout, id, target);
  if (!columns || columns == 1 || CountOf(nest.domain) != CountOf(graph[id].shape))
    return std::nullopt;

  // The nest must walk the result just as that lies, and in the same precision.
  const std::set<NodeId> arrays = ArraysOfNest(graph, nest);
  const auto is_other = [&](NodeId array) {
    const Placement& placement = layout.placements[array];
    return placement.owner == id &&
           (placement.offset != 0 || placement.strides != DenseStrides(nest.domain, nest.order));
  };
  const auto is_wider = [&](NodeId x) {
    return graph[x].dtype == DType::kFloat64 && graph[id].dtype != DType::kFloat64;
  };
  if (std::ranges::none_of(arrays, [&](NodeId x) { return layout.placements[x].owner == id; }) ||
      std::ranges::any_of(arrays, is_other) || std::ranges::any_of(arrays, is_wider) ||
      std::ranges::any_of(nest.members, is_wider)) {
    return std::nullopt;
  }

  // Its axes must merge into one loop over the columns, and one over the rows.
  Epilogue epilogue = {id};
  Size inner = 1;
  int64_t previous = -1;
  for (const int64_t axis : nest.order | std::views::reverse) {
    if (nest.domain[axis] == 1) continue;
    const auto continues = [&](NodeId array) {
      const Shape& strides = layout.placements[array].strides;
      return strides[axis] == strides[previous] * nest.domain[previous];
    };
    if (previous < 0) {
      epilogue.column_axis = axis;
    } else if (inner == columns) {
      epilogue.row_axis = axis;
    } else if (!std::ranges::all_of(arrays, continues)) {
      return std::nullopt;
    }
    inner = inner * nest.domain[axis];
    previous = axis;
  }
  if (epilogue.row_axis < 0 && inner != columns) return std::nullopt;
  return epilogue;
}

}  // namespace

void AttachEpilogues(const Layout& layout, std::vector<Cluster>& clusters, const Target& target) {
  std::set<NodeId> unread;  // The results that no cluster has read so far.
  for (auto nest = clusters.begin(); nest != clusters.end(); ++nest) {
    std::optional<NodeId> latest;
    for (const NodeId array : ArraysOfNest(layout.graph, *nest)) {
      const NodeId owner = layout.placements[array].owner;
      if (unread.erase(owner) != 0) latest = std::max(latest.value_or(owner), owner);
    }
    if (!IsLoop(layout.graph[nest->root()].primitive)) unread.insert(nest->root());
    if (!latest) continue;
    auto producer = nest - 1;
    while (producer->root() != *latest) --producer;
    nest->epilogue = AsEpilogue(layout, *nest, *latest, target);
    if (nest->epilogue) std::rotate(producer, producer + 1, nest);
  }
}

}  // namespace sotd::compiler
