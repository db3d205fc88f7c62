#include "translator/sir/graph.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/builder.h"

namespace sotd::sir {
namespace {

// A stored call comes with the answer that it needs.
class NoWorker : public Inference {
 public:
  absl::StatusOr<std::string> Infer(const std::string& /*request*/) override {
    return absl::NotFoundError("no inference is recorded");
  }
};

absl::StatusOr<Op> StoredCall(const v1::Graph& graph, int index, const Builder& builder) {
  const v1::LeafCall& call = graph.calls(index);
  Op op{.callee = call.callee(), .keywords = {call.keywords().begin(), call.keywords().end()}};
  for (const v1::Argument& item : call.arguments())
    op.arguments.push_back(Argument::FromProto(item));
  if (index >= graph.inferences_size() || graph.inferences(index).empty()) return op;
  v1::InferenceResult stored;
  if (!stored.ParseFromString(graph.inferences(index))) return absl::DataLossError("a bad answer");
  ASSIGN_OR_RETURN(op.answer, Answer::FromProto(stored));
  for (TensorMeta& meta : op.answer->tensors) RETURN_IF_ERROR(builder.Hint(meta));
  return op;
}

// No rule reads the hint of a scalar that stayed an input, so any value of its type will do.
Constant SomeScalar(v1::Graph::ScalarType type) {
  if (type == v1::Graph::BOOL) return Constant::Bool(true);
  return type == v1::Graph::INT ? Constant::Int(1) : Constant::Float(1);
}

absl::Status AddInput(const v1::Graph::Input& input, Builder& builder) {
  if (input.has_tensor()) {
    ASSIGN_OR_RETURN(TensorMeta meta, TensorMeta::FromProto(input.tensor()));
    RETURN_IF_ERROR(builder.Hint(meta));
    builder.AddTensorInput(std::move(meta), input.is_frozen());
  } else if (input.has_symbol()) {
    const int64_t hint = input.symbol().hint();
    if (hint < input.symbol().least()) return absl::DataLossError("a hint is out of bounds");
    const ValueId symbol = builder.AddScalarInput(Constant::Int(hint));
    builder.assumptions().AtLeast(Size::Symbol(symbol, hint), input.symbol().least());
  } else {
    builder.AddScalarInput(SomeScalar(input.scalar()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> Rebuild(const v1::Graph& proto, const OpSet& ops) {
  NoWorker inference;
  Builder builder(ops, proto.grad_enabled(), inference);
  builder.LetLearnSizes();
  if (proto.copies_views()) builder.CopyViews();
  Graph graph{.grad_enabled = proto.grad_enabled(),
              .copies_views = proto.copies_views(),
              .is_handed_on = proto.is_handed_on()};
  if (proto.has_amp()) {
    ASSIGN_OR_RETURN(graph.amp, Amp::FromConstant(Constant::FromProto(proto.amp())));
    builder.AssumeAmp(*graph.amp);
  }
  for (const v1::Graph::Input& input : proto.inputs()) RETURN_IF_ERROR(AddInput(input, builder));
  for (int index = 0; index < proto.calls_size(); ++index) {
    ASSIGN_OR_RETURN(Op call, StoredCall(proto, index, builder));
    ASSIGN_OR_RETURN(const Argument result, builder.Call(std::move(call)));
    if (result.ToString() != Argument::FromProto(proto.calls(index).result()).ToString()) {
      return absl::DataLossError(absl::StrCat(proto.calls(index).callee(), " has another result"));
    }
  }
  if (!builder.specialized().empty()) return absl::DataLossError("a call needs a scalar's value");
  graph.outputs.assign(proto.outputs().begin(), proto.outputs().end());
  if (std::ranges::any_of(graph.outputs, [&](ValueId id) { return id >= builder.value_count(); })) {
    return absl::DataLossError("an output is not defined");
  }
  graph.input_count = proto.inputs_size();
  graph.requirements = builder.Requirements();
  for (const v1::Size& stored : proto.requirements()) {
    const Size requirement = Size::FromProto(stored);
    if (Size checked = requirement; !builder.Hint(checked).ok())
      return absl::DataLossError("a requirement is not made of sizes");
    if (std::ranges::count(graph.requirements, requirement) == 0)
      graph.requirements.push_back(requirement);
  }
  std::move(builder).MoveInto(graph);
  for (int id = 0; id < proto.inputs_size(); ++id) {
    if (!proto.inputs(id).has_symbol()) continue;
    graph.values[id].hint = proto.inputs(id).symbol().hint();
    graph.values[id].least = proto.inputs(id).symbol().least();
  }
  return graph;
}

}  // namespace

void Op::AddAutogradStatesTo(AutogradStates& states) const {
  for (const auto& [value, state] : autograd_states) states[value] = std::max(states[value], state);
}

absl::StatusOr<Graph> Graph::FromProto(const v1::Graph& proto, const OpSet& ops) {
  absl::StatusOr<Graph> graph = Rebuild(proto, ops);
  if (graph.ok()) return graph;
  return absl::DataLossError(absl::StrCat("a damaged graph: ", graph.status().message()));
}

void Graph::ToProto(v1::Graph* proto) const {
  proto->set_grad_enabled(grad_enabled);
  proto->set_copies_views(copies_views);
  proto->set_is_handed_on(is_handed_on);
  if (amp) amp->ToConstant().ToProto(proto->mutable_amp());
  for (ValueId id = 0; id < input_count; ++id) {
    v1::Graph::Input* input = proto->add_inputs();
    if (const std::optional<TensorMeta>& meta = values[id].meta) {
      meta->ToProto(input->mutable_tensor());
      input->set_is_frozen(values[id].is_frozen);
    } else if (const std::optional<int64_t>& hint = values[id].hint) {
      input->mutable_symbol()->set_hint(*hint);
      input->mutable_symbol()->set_least(values[id].least);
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
    v1::InferenceResult answer;
    if (op.answer) op.answer->ToProto(&answer);
    proto->add_inferences(CanonicalBytes(answer));
  }
  for (const ValueId output : outputs) proto->add_outputs(output);
  for (const Size& requirement : requirements) requirement.ToProto(proto->add_requirements());
  for (const Assumptions::Item& item : assumptions.items()) {
    v1::Graph::Assumption* assumption = proto->add_assumptions();
    item.left.ToProto(assumption->mutable_left());
    item.right.ToProto(assumption->mutable_right());
    assumption->set_is_less(item.relation == Assumptions::Relation::kLess);
    assumption->set_holds(item.holds);
  }
}

bool Graph::LearnsSizes() const { return std::ranges::any_of(values, &Value::is_learned); }

std::vector<ValueId> Graph::Symbols() const {
  std::vector<ValueId> symbols;
  for (ValueId id = 0; id < input_count; ++id) {
    if (values[id].hint) symbols.push_back(id);
  }
  return symbols;
}

absl::StatusOr<Graph> Graph::WithFixedSizes(std::span<const int64_t> sizes,
                                            const OpSet& op_set) const {
  const std::vector<ValueId> symbols = Symbols();
  if (symbols.size() != sizes.size())
    return absl::InvalidArgumentError("not one size for each symbol");
  Graph draft = *this;
  std::map<ValueId, int64_t> fixed;
  for (size_t i = 0; i < symbols.size(); ++i) {
    fixed[symbols[i]] = sizes[i];
    draft.values[symbols[i]].hint.reset();
  }
  const auto fix = [&](const Size& size) {
    return size.Substitute([&](const Size& symbol) {
      return values[symbol.symbol()].is_learned ? symbol : Size(fixed.at(symbol.symbol()));
    });
  };
  for (Size& requirement : draft.requirements) requirement = fix(requirement);
  for (Value& value : draft.values) {
    if (value.meta) value.meta->MapSizes(fix);
  }
  for (Op& op : draft.ops) {
    for (Argument& argument : op.arguments) argument.MapSizes(fix);
    op.result.MapSizes(fix);
    if (!op.answer) continue;
    for (TensorMeta& meta : op.answer->tensors) meta.MapSizes(fix);
  }
  v1::Graph stored;
  draft.ToProto(&stored);
  return FromProto(stored, op_set);
}

std::optional<ValueId> LatestLearned(const Size& size, const std::vector<Value>& values) {
  std::optional<ValueId> latest;
  size.ForEachSymbol([&](const Size& each) {
    const ValueId id = each.symbol();
    if (id >= values.size() || values[id].is_learned) latest = std::max(latest.value_or(0), id);
  });
  return latest;
}

Digest DigestOf(const Graph& graph) {
  v1::Graph proto;
  graph.ToProto(&proto);
  for (v1::Graph::Input& input : *proto.mutable_inputs()) {
    if (input.has_symbol()) input.mutable_symbol()->clear_hint();
  }
  return sotd::DigestOf(CanonicalBytes(proto));
}

}  // namespace sotd::sir
