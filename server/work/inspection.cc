#include "server/work/inspection.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/storage/catalog.h"
#include "translator/backends/native_plan.h"
#include "translator/backends/paddle_backend.h"
#include "translator/compiler/cpu/machine.h"

namespace sotd::server {
namespace {

void DescribeTensor(sir::ValueId id, const sir::TensorMeta& meta, v1::Inspection::Value& value) {
  value.set_value(id);
  value.set_type(meta.ToString());
  meta.ToProto(value.mutable_meta());
}

void DescribeOp(const sir::Op& op, const v1::LeafCall& call, v1::Inspection::Op& out) {
  out.set_name(op.form.exists() ? std::string(op.form.definition->name) : op.callee);
  *out.mutable_call() = call;
  for (const sir::Argument& argument : op.arguments) {
    argument.ForEachValue([&](sir::ValueId id) { out.add_reads(id); });
  }
  out.mutable_writes()->Add(op.writes.begin(), op.writes.end());
  for (const sir::Result& result : op.results) {
    DescribeTensor(result.value, result.meta, *out.add_results());
  }
  out.set_is_random(op.is_random);
}

// Each output is described as the last op that names it left it.
void DescribeUses(const sir::Graph& graph, v1::Inspection& inspection) {
  std::vector<bool> is_used(graph.values.size());
  for (const sir::ValueId id : graph.outputs) is_used[id] = true;
  for (const v1::Inspection::Op& op : inspection.ops()) {
    for (const sir::ValueId id : op.reads()) is_used[id] = true;
  }
  std::vector<const v1::Inspection::Value*> latest(graph.values.size());
  const auto visit = [&](v1::Inspection::Value& value) {
    value.set_is_used(is_used[value.value()]);
    latest[value.value()] = &value;
  };
  std::ranges::for_each(*inspection.mutable_inputs(), visit);
  for (v1::Inspection::Op& op : *inspection.mutable_ops()) {
    std::ranges::for_each(*op.mutable_results(), visit);
  }
  for (const sir::ValueId id : graph.outputs) *inspection.add_outputs() = *latest[id];
}

void DescribeAutogradStates(const sir::Graph& graph, v1::Inspection& inspection) {
  sir::AutogradStates states;
  for (const sir::Op& op : graph.ops) op.AddAutogradStatesTo(states);
  for (const auto& [value, state] : states) {
    if (value >= graph.input_count && std::ranges::count(graph.outputs, value) == 0) continue;
    if (state == sir::AutogradState::kBare) inspection.add_bare(value);
    if (state == sir::AutogradState::kSome) inspection.add_stateful(value);
    if (state == sir::AutogradState::kStopped) inspection.add_stopped(value);
  }
}

}  // namespace

// A fault of the compiler's is part of the description.
void DescribeCompilation(const sir::Graph& graph, const v1::CompileRequest& request,
                         v1::Inspection& inspection) {
  std::map<size_t, std::string> refusals;
  const absl::StatusOr<std::optional<compiler::NativePlan>> native = compiler::BuildNativePlan(
      graph, request.client().target(),
      {.even_if_small = request.client().backend() == v1::BACKEND_NATIVE,
       .verifies_each_pass = request.wants_passes(),
       .dump = request.wants_passes() ? inspection.mutable_passes() : nullptr,
       .refusals = &refusals});
  for (const auto& [index, why] : refusals)
    inspection.mutable_ops(static_cast<int>(index))->set_refusal(why);
  if (!native.ok()) {
    absl::StrAppend(inspection.mutable_passes(), "--- failure\n", native.status().message(), "\n");
    for (v1::Inspection::Op& op : *inspection.mutable_ops()) {
      op.set_refusal(absl::StrCat("the compiler failed: ", native.status().message()));
    }
  } else if (const std::optional<compiler::NativePlan>& plan = *native) {
    inspection.set_kernels(
        compiler::SourceOfKernels(plan->kernels, compiler::TargetOf(request.client().target())));
  }
}

v1::Inspection InspectGraph(const sir::Graph& graph, const v1::CompileRequest& request) {
  v1::Inspection inspection;
  inspection.set_grad_enabled(graph.grad_enabled);
  inspection.set_has_amp(graph.amp.has_value());
  for (sir::ValueId id = 0; id < graph.input_count; ++id) {
    v1::Inspection::Value& input = *inspection.add_inputs();
    input.set_value(id);
    if (const auto& meta = graph.values[id].meta) DescribeTensor(id, *meta, input);
  }
  v1::Graph stored;
  graph.ToProto(&stored);
  const std::vector<compiler::StaticOp> cuts = compiler::CutIntoStaticPrograms(graph);
  for (int index = 0; index < stored.calls_size(); ++index) {
    v1::Inspection::Op& op = *inspection.add_ops();
    DescribeOp(graph.ops[index], stored.calls(index), op);
    op.set_starts_program(cuts[index].starts_program);
    op.set_has_backward(cuts[index].has_backward);
  }
  DescribeUses(graph, inspection);
  DescribeAutogradStates(graph, inspection);
  inspection.set_text(sir::Dump(graph));
  inspection.set_static_obstacle(std::string(compiler::ObstacleToStaticPrograms(graph)));
  if (request.client().backend() != v1::BACKEND_REPLAY)
    DescribeCompilation(graph, request, inspection);
  return inspection;
}

absl::Status ServeInspection(Tenant& tenant, InspectPeer& peer) {
  ASSIGN_OR_RETURN(const v1::CompileRequest request, peer.Receive());
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.client(), tenant));
  ASSIGN_OR_RETURN(const sir::Graph graph, catalog.FindGraph(request.graph_digest()));
  return peer.Send(InspectGraph(graph, request));
}

}  // namespace sotd::server
