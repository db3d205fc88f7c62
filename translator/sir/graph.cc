#include "translator/sir/graph.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/builder.h"

namespace sotd::sir {
namespace {

// Gives the answers that a worker gave when the graph was first built.
class RecordedInference : public Inference {
 public:
  explicit RecordedInference(const v1::Graph& graph) : graph_(graph) {}

  absl::StatusOr<std::string> Infer(const std::string& /*request*/) override {
    if (next_ == graph_.inferences_size()) return absl::NotFoundError("no inference is recorded");
    return graph_.inferences(next_++);
  }

 private:
  const v1::Graph& graph_;
  int next_ = 0;
};

// No rule reads the hint of a scalar that stayed an input, so any value of its type will do.
Constant SomeScalar(v1::Graph::ScalarType type) {
  if (type == v1::Graph::BOOL) return Constant::Bool(true);
  return type == v1::Graph::INT ? Constant::Int(1) : Constant::Float(1);
}

absl::StatusOr<Graph> Rebuild(const v1::Graph& proto) {
  RecordedInference inference(proto);
  Builder builder(proto.grad_enabled(), inference);
  for (const v1::Graph::Input& input : proto.inputs()) {
    if (input.has_tensor()) {
      ASSIGN_OR_RETURN(TensorMeta meta, TensorMeta::FromProto(input.tensor()));
      builder.AddTensorInput(std::move(meta));
    } else {
      builder.AddScalarInput(SomeScalar(input.scalar()));
    }
  }
  for (const v1::LeafCall& call : proto.calls()) {
    std::vector<Argument> arguments;
    for (const v1::Argument& item : call.arguments())
      arguments.push_back(Argument::FromProto(item));
    ASSIGN_OR_RETURN(const Argument result,
                     builder.Call(call.callee(), std::move(arguments),
                                  {call.keywords().begin(), call.keywords().end()}));
    if (result.ToString() != Argument::FromProto(call.result()).ToString()) {
      return absl::DataLossError(absl::StrCat(call.callee(), " has another result"));
    }
  }
  if (!builder.pinned().empty()) return absl::DataLossError("a call needs a scalar's value");
  const std::vector<ValueId> outputs(proto.outputs().begin(), proto.outputs().end());
  if (std::ranges::any_of(outputs, [&](ValueId id) { return id >= builder.value_count(); })) {
    return absl::DataLossError("an output is not defined");
  }
  Builder::Finished finished = builder.Finish(outputs);
  std::vector<ValueId> in_order(proto.inputs_size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (finished.inputs != in_order) return absl::DataLossError("its inputs are out of order");
  return std::move(finished.graph);
}

}  // namespace

absl::StatusOr<Graph> Graph::FromProto(const v1::Graph& proto) {
  absl::StatusOr<Graph> graph = Rebuild(proto);
  if (graph.ok()) return graph;
  return absl::DataLossError(absl::StrCat("a damaged graph: ", graph.status().message()));
}

void Graph::ToProto(v1::Graph* proto) const {
  proto->set_grad_enabled(grad_enabled);

  for (ValueId id = 0; id < input_count; ++id) {
    v1::Graph::Input* input = proto->add_inputs();
    if (const std::optional<TensorMeta>& meta = values[id].meta) {
      meta->ToProto(input->mutable_tensor());
    } else {
      input->set_scalar(static_cast<v1::Graph::ScalarType>(values[id].scalar_type));
    }
  }
  for (const Op& op : ops) {
    v1::LeafCall* call = proto->add_calls();
    call->set_callee(op.callee);
    for (const Argument& argument : op.arguments) argument.ToProto(call->add_arguments());
    for (const std::string& keyword : op.keywords) call->add_keywords(keyword);
    op.result.ToProto(call->mutable_result());
    if (!op.inference.empty()) proto->add_inferences(op.inference);
  }
  for (const ValueId output : outputs) proto->add_outputs(output);
}

Digest DigestOf(const Graph& graph) {
  v1::Graph proto;
  graph.ToProto(&proto);
  return sotd::DigestOf(CanonicalBytes(proto));
}

}  // namespace sotd::sir
