#include "translator/compiler/cpu/emit/program.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/compiler/cpu/emit/bands.h"
#include "translator/compiler/cpu/emit/convolutions.h"
#include "translator/compiler/cpu/emit/gathers.h"
#include "translator/compiler/cpu/emit/indexed.h"
#include "translator/compiler/cpu/emit/loops.h"
#include "translator/compiler/cpu/emit/onednn.h"
#include "translator/compiler/cpu/emit/products.h"
#include "translator/compiler/cpu/emit/routines.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tiling.h"

namespace sotd::compiler {
namespace {

void DescribeTileLoop(const EmitContext& context, const TileLoop& tile_loop, v1::Repeat* repeat) {
  repeat->set_count(context.expressions.Of(tile_loop.count));
  for (const auto& [array, stride] : tile_loop.arguments) {
    *repeat->add_arguments() = context.AddressOf(array);
    repeat->add_strides(
        context.expressions.Of(stride * sir::ByteCount(context.layout.DTypeOf(array))));
  }
}

// The shape, what it is computed from if that is no loop, and each primitive once.
std::string LabelOf(const EmitContext& context, const Cluster& cluster) {
  if (cluster.tile_loop) return absl::StrCat(cluster.tile_loop->count.ToString(), " tiles");
  std::string label = cluster.band_loop ? "bands" : Text(cluster.domain);
  std::set<Primitive> seen;
  for (const NodeId id : cluster.members) {
    const Node& node = context.node(id);
    if (seen.insert(node.primitive).second) label.append(" ").append(NameOf(node.primitive));
    if (IsLoop(node.primitive)) continue;
    for (const NodeId operand : node.operands) label += " " + Text(context.node(operand).shape);
  }
  return label;
}

std::optional<KernelText> KernelOf(const EmitContext& context, const Cluster& cluster,
                                   const Cluster* epilogue) {
  const NodeId id = cluster.root();
  switch (context.node(id).primitive) {
#define SOTD_CASE(identifier, ...) case Primitive::k##identifier:
    SOTD_POINTWISE_PRIMITIVES(SOTD_CASE)
#undef SOTD_CASE
    case Primitive::kSum:
    case Primitive::kMax: {
      std::optional<KernelText> transpose = EmitTranspose(context, cluster);
      return transpose ? *std::move(transpose) : EmitLoops(context, cluster);
    }
    case Primitive::kIota:
      return EmitIota(context, id);
    case Primitive::kCheckIndex:
      return EmitCheck(context, id);
    case Primitive::kFirstEqual:
      return EmitFirstEqual(context, id);
    case Primitive::kNonzero:
      return EmitNonzero(context, id);
    case Primitive::kGather:
      return EmitGather(context, id);
    case Primitive::kScatterAdd:
    case Primitive::kScatter:
    case Primitive::kScatterMax:
    case Primitive::kPlaceRows:
      return EmitScatter(context, id);
    case Primitive::kPropagate:
      return EmitPropagation(context, id);
    case Primitive::kGatheredDot:
      return EmitGatheredDot(context, id);
    case Primitive::kOrder:
      return EmitOrder(context, id);
    case Primitive::kCumulativeSum:
    case Primitive::kCumulativeProduct:
      return EmitCumulative(context, id);
    case Primitive::kMatMul: {
      KernelText text(context.expressions);
      EmitProduct(context, id, epilogue, text);
      return text;
    }
    case Primitive::kPack:
      return EmitPack(context, id);
    case Primitive::kRecurrence:
    case Primitive::kRecurrenceGradient:
      return EmitRecurrent(context, id);
    case Primitive::kMaxPool:
      return EmitWindowed(context, id, {"MaxPool", 0, -1});
    case Primitive::kMaxPoolGradient:
      return EmitWindowed(context, id, {"MaxPoolGradient", 0, 1});
    case Primitive::kSumPool:
      return EmitWindowed(context, id, {"SumPool", 0, -1});
    case Primitive::kSumPoolGradient:
      return EmitWindowed(context, id, {"SumPoolGradient", -1, 0});
    case Primitive::kTrellis:
      return EmitTrellis(context, id);
    case Primitive::kMaxOfTaps:
    case Primitive::kPlaceOfMax:
      return EmitMaxOfTaps(context, id);
    case Primitive::kBoxPool:
    case Primitive::kBoxPoolGradient:
      return EmitBoxPool(context, id);
    // These may take several tasks. See convolutions.h.
    case Primitive::kConvolution:
    case Primitive::kConvolutionImageGradient:
    case Primitive::kConvolutionWeightGradient:
    // These move no element. The parts of a concat are computed in their places.
    case Primitive::kInput:
    case Primitive::kConstant:
    case Primitive::kStopGradient:
    case Primitive::kWithGradient:
    case Primitive::kBroadcast:
    case Primitive::kTranspose:
    case Primitive::kReshape:
    case Primitive::kSlice:
    case Primitive::kConcat:
      break;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<v1::Program> EmitProgram(const EmitContext& context,
                                        const std::vector<Cluster>& clusters, Module& module,
                                        BodyCompiler compile_body) {
  const Graph& graph = context.layout.graph;
  v1::Program program;
  program.set_scratch_bytes(context.memory.scratch_bytes);
  for (size_t index = 0; index < clusters.size(); ++index) {
    const Cluster& cluster = clusters[index];
    const bool has_epilogue = index + 1 < clusters.size() && clusters[index + 1].epilogue;
    const Cluster* const epilogue = has_epilogue ? &clusters[++index] : nullptr;
    const NodeId id = cluster.root();
    const Node& node = graph[id];
    v1::Task task;
    task.set_label(LabelOf(context, cluster));
    if (has_epilogue) absl::StrAppend(task.mutable_label(), " then ", LabelOf(context, *epilogue));
    task.set_overwrites_input(OverwritesInput(context.layout, cluster));
    if (cluster.tile_loop) {
      DescribeTileLoop(context, *cluster.tile_loop, task.mutable_repeat());
      ASSIGN_OR_RETURN(*task.mutable_repeat()->mutable_body(),
                       compile_body(cluster.tile_loop->body));
    } else if (cluster.band_loop) {
      module.Add(EmitBandLoop(context, *cluster.band_loop), task.mutable_kernel());
    } else if (node.primitive == Primitive::kMatMul && GoesToOneDnn(graph, node, context.target)) {
      *task.mutable_matrix_product() = DescribeProduct(context, id);
    } else if (IsConvolution(node.primitive)) {
      for (v1::Task& part : EmitConvolution(context, id, epilogue, module)) {
        part.set_label(absl::StrCat(task.label(), ": ", part.label()));
        *program.add_tasks() = std::move(part);
      }
      continue;
    } else if (const std::optional<KernelText> kernel = KernelOf(context, cluster, epilogue)) {
      module.Add(*kernel, task.mutable_kernel(), context.PrecisionOf(cluster));
    } else {
      continue;
    }
    *program.add_tasks() = std::move(task);
  }
  return program;
}

}  // namespace sotd::compiler
