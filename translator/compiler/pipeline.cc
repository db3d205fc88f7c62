// Every pass, in its order. The header of each says what it does.

#include "translator/compiler/pipeline.h"

#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "translator/compiler/cpu/bands.h"
#include "translator/compiler/cpu/emit/program.h"
#include "translator/compiler/cpu/epilogues.h"
#include "translator/compiler/cpu/in_place.h"
#include "translator/compiler/cpu/partial_sums.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tiling.h"
#include "translator/compiler/cpu/verifier.h"
#include "translator/compiler/ir/factoring.h"
#include "translator/compiler/ir/verifier.h"
#include "translator/compiler/partition/exactness.h"
#include "translator/compiler/partition/indices.h"
#include "translator/compiler/partition/verifier.h"

namespace sotd::compiler {
namespace {

absl::Status Blaming(std::string_view culprit, const absl::Status& flaw) {
  if (flaw.ok()) return flaw;
  return absl::InternalError(absl::StrCat("after ", std::string(culprit), ", ", flaw.message()));
}

std::string Within(std::string_view program, std::string_view pass) {
  return std::string(program).append(": ").append(pass);
}

}  // namespace

absl::StatusOr<PartitionedGraph> Pipeline::Partition(const sir::Graph& captured) const {
  sir::Graph graph = WithPlainIndices(captured);
  RETURN_IF_ERROR(After("indices", graph));
  graph = WithExactDecisions(std::move(graph));
  for (sir::Op& op : graph.ops) op.is_of_paddle_3_2 = target_.has_paddle_3_2;
  RETURN_IF_ERROR(After("exactness", graph));
  std::vector<Segment> segments =
      compiler::Partition(graph, target_, {options_.even_if_small, options_.expects_derivatives});
  RETURN_IF_ERROR(After("partition", graph, segments));
  if (options_.refusals != nullptr) {
    for (const Segment& segment : segments) {
      options_.refusals->insert(segment.refusals.begin(), segment.refusals.end());
    }
  }
  return PartitionedGraph{std::move(graph), std::move(segments)};
}

absl::StatusOr<Graph> Pipeline::Differentiate(Region& region) const {
  ASSIGN_OR_RETURN(Graph primitives, region.Lower());
  RETURN_IF_ERROR(After("lowering", primitives));

  ASSIGN_OR_RETURN(primitives, region.Differentiate());
  RETURN_IF_ERROR(After("gradient", primitives));
  if (!region.has_grad()) return primitives;

  primitives = Factored(primitives);
  RETURN_IF_ERROR(After("factoring", primitives));
  return primitives;
}

// A region with a `grad` is differentiated in both modes, and goes on in the cheaper.
absl::StatusOr<CompiledRegion> Pipeline::CompileRegion(const sir::Graph& graph,
                                                       const Segment& segment,
                                                       const PreparedSlots& slots) {
  Region in_reverse(graph, segment, slots, expressions_, /*uses_tangents=*/false);
  Region by_tangents(graph, segment, slots, expressions_, /*uses_tangents=*/true);
  ASSIGN_OR_RETURN(Graph primitives, Differentiate(in_reverse));
  bool uses_tangents = false;
  if (in_reverse.has_grad()) {
    ASSIGN_OR_RETURN(Graph other, Differentiate(by_tangents));
    uses_tangents = WorkOf(other) < WorkOf(primitives);
    if (uses_tangents) primitives = std::move(other);
  }
  Region& region = uses_tangents ? by_tangents : in_reverse;

  if (!region.frozen().empty()) {
    primitives = WithNormsFolded(primitives, region.frozen());
    RETURN_IF_ERROR(After("folding", primitives));
  }
  primitives = RewriteProducts(primitives, region.frozen(), target_);
  RETURN_IF_ERROR(After("products", primitives));

  const std::vector<Recomputation> recomputations = region.PlanRecomputations(primitives);
  RETURN_IF_ERROR(After("recomputation", primitives, recomputations));

  SplitGraph split = region.Split(primitives);
  if (!region.frozen().empty()) RETURN_IF_ERROR(CompileConstants(region, split));
  ASSIGN_OR_RETURN(
      CompiledProgram forward,
      CompileProgram("forward", split.forward, region.ForwardSignature(), region.has_grad()));
  region.SetForward(std::move(forward));
  for (size_t i = 0; i < split.backwards.size(); ++i) {
    ASSIGN_OR_RETURN(const Signature signature, region.PrepareBackward(i, split));
    ASSIGN_OR_RETURN(CompiledProgram backward,
                     CompileProgram(absl::StrCat("backward ", i), split.backwards[i], signature,
                                    region.has_grad()));
    region.SetBackward(i, std::move(backward.program));
  }
  return std::move(region).Finish();
}

absl::Status Pipeline::CompileConstants(Region& region, SplitGraph& split) {
  int64_t index = region.first_constant(split);
  for (HoistedConstant& constant : HoistConstants(split.forward, region.frozen(), index, target_)) {
    std::map<int64_t, Port> inputs;
    v1::Region::Constant& message = region.AddConstant(index++, constant, inputs);
    const Port output = {.argument = static_cast<uint32_t>(inputs.size()),
                         .strides = constant.strides,
                         .dtype = constant.graph.nodes.back().dtype};
    ASSIGN_OR_RETURN(CompiledProgram compiled,
                     CompileProgram("constant", constant.graph, {&inputs, {output}}, false));
    // Until the module is finished, the calls do not depend on the rest of the plan.
    message.set_digest(DigestOf(CanonicalBytes(compiled.program)));
    *message.mutable_program() = std::move(compiled.program);
  }
  return absl::OkStatus();
}

absl::StatusOr<CompiledProgram> Pipeline::CompileProgram(std::string_view name, Graph graph,
                                                         const Signature& signature,
                                                         bool has_grad) {
  RETURN_IF_ERROR(After(Within(name, "split"), graph));
  if (has_grad) {
    graph = WithPartialSums(graph);
    RETURN_IF_ERROR(After(Within(name, "partial sums"), graph));
  }

  Layout layout = ChooseLayout(graph, *signature.inputs, signature.outputs, target_);
  CompiledProgram compiled;
  for (const NodeId output : layout.graph.outputs) {
    compiled.output_strides.push_back(layout.placements[output].strides);
  }
  ASSIGN_OR_RETURN(compiled.program, Schedule(name, std::move(layout), /*of_points=*/has_grad));
  return compiled;
}

// What is done for each tile is a program too, whose layout is given.
absl::StatusOr<v1::Program> Pipeline::Schedule(std::string_view name, Layout layout,
                                               bool of_points) {
  RETURN_IF_ERROR(After(Within(name, "layout"), layout));

  std::vector<Cluster> clusters = Fuse(layout);
  RETURN_IF_ERROR(After(Within(name, "fusion"), layout, clusters));

  AttachEpilogues(layout, clusters, target_);
  RETURN_IF_ERROR(After(Within(name, "epilogues"), layout, clusters));

  FormBandLoops(layout, clusters, target_);
  RETURN_IF_ERROR(After(Within(name, "bands"), layout, clusters));

  clusters = FormTileLoops(layout, std::move(clusters), target_, of_points);
  for (Cluster& cluster : clusters) {
    if (!cluster.is_compound()) KeepCostlyValues(cluster, layout.graph);
  }
  RETURN_IF_ERROR(After(Within(name, "tiling"), layout, clusters));

  ComputeInPlace(layout, clusters);
  RETURN_IF_ERROR(After(Within(name, "in place"), layout));

  const MemoryPlan memory = PlanMemory(layout, clusters, target_, expressions_);
  Show(Within(name, "memory"), memory);
  RETURN_IF_ERROR(Blaming(Within(name, "memory"), Verify(layout, clusters, memory)));

  return EmitProgram({layout, memory, target_, expressions_}, clusters, module_,
                     [&](const Layout& body) {
                       return Schedule(Within(name, "tile"), body, /*of_points=*/false);
                     });
}

template <typename... Parts>
absl::Status Pipeline::After(std::string_view pass, const Parts&... parts) const {
  Show(pass, std::get<sizeof...(Parts) - 1>(std::tie(parts...)));
  return options_.verifies_each_pass ? Blaming(pass, Verify(parts...)) : absl::OkStatus();
}

template <typename Result>
void Pipeline::Show(std::string_view title, const Result& result) const {
  if (options_.dump != nullptr)
    options_.dump->append("--- ").append(title).append("\n").append(Dump(result));
}

}  // namespace sotd::compiler
