#include "translator/compiler/region.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "translator/compiler/autodiff/coordinates.h"
#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/autodiff/reach.h"
#include "translator/compiler/autodiff/rerun.h"
#include "translator/compiler/cpu/memory.h"
#include "translator/ops/forms.h"
#include "translator/ops/state/tape.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

Shape StridesOf(const sir::TensorMeta& meta) {
  const Shape& shape = meta.shape;
  Shape strides = meta.strides.value_or(DenseStrides(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

// Whether the term is pointwise work on the result of a convolution or pool.
bool ComesFromWindows(Term term) {
  while (!IsWindowed(term.node().primitive)) {
    const Node& node = term.node();
    if (!IsPointwise(node.primitive) && !IsMarker(node.primitive) && !term.Is(Primitive::kConcat)) {
      return false;
    }
    const auto whole = std::ranges::find_if(node.operands, [&](NodeId operand) {
      const Primitive primitive = term.builder->node(operand).primitive;
      return primitive != Primitive::kBroadcast && primitive != Primitive::kConstant;
    });
    if (whole == node.operands.end()) return false;
    term.id = *whole;
  }
  return true;
}

// The tensors at which a `grad` of the region takes or stops a gradient.
std::set<sir::ValueId> EndsOfDerivatives(const sir::Graph& graph, const Segment& segment) {
  std::set<sir::ValueId> ends;
  for (const size_t index : segment.region) {
    if (!ops::Is(graph.ops[index], ops::Kind::kGrad)) continue;
    const ops::Derivative derivative = ops::DerivativeOf(graph.ops[index]);
    ends.insert(derivative.targets.begin(), derivative.targets.end());
    ends.insert(derivative.stops.begin(), derivative.stops.end());
  }
  return ends;
}

}  // namespace

Region::Region(const sir::Graph& graph, const Segment& segment, const PreparedSlots& slots,
               SizeExpressions& expressions, bool uses_tangents)
    : graph_(graph),
      segment_(segment),
      prepared_(slots),
      expressions_(expressions),
      versions_(graph, segment),
      first_live_(static_cast<int64_t>(versions_.size() + segment.region.size())),
      live_reads_(graph, versions_, builder_, first_live_),
      expansion_(uses_tangents) {}

Port Region::PortOfGradient(const GradientPort& port, uint32_t argument) const {
  const sir::TensorMeta& meta = versions_[port.version].meta;
  return {.argument = argument,
          .strides = port.flat_order ? DenseStrides(meta.shape, *port.flat_order)
                                     : DenseStrides(meta.shape),
          .dtype = meta.dtype};
}

Term Region::AddInput(uint32_t slot, const sir::TensorMeta& meta) {
  const auto argument = static_cast<uint32_t>(region_.inputs_size());
  region_.add_inputs()->set_slot(slot);
  input_ports_[argument] = {.argument = argument, .strides = StridesOf(meta), .dtype = meta.dtype};
  return builder_.Input(argument, meta.shape, ComputedAs(meta.dtype));
}

void Region::AddOperand(VersionId id) {
  Version& version = versions_[id];
  const auto copy = prepared_.copies.find(version.value);
  const uint32_t slot = slots_[id] = copy == prepared_.copies.end() ? version.value : copy->second;
  const Term term = version.term = bindings_[version.value] = AddInput(slot, version.meta);
  const int64_t argument = arguments_[version.value] = term.node().as<InputIndex>().index;
  expansion_.NoteEnd(version.value, term);
  if (prepared_.frozen.contains(slot)) frozen_.insert(argument);
  if (!version.meta.stop_gradient) sources_[term.id] = {slot, {id}};
  if (!version.is_exposed) return;
  split_.exposed_inputs.insert(argument);
  input_ports_[first_live_ + static_cast<int64_t>(id)] = input_ports_[argument];
}

void Region::AddBoundary(const Boundary& boundary) {
  Term& term = bindings_.at(boundary.value);
  GradientPort port = {versions_.ResultsOf(boundary.op).at(boundary.value)};
  const bool is_hidden = boundary.kind == Boundary::Kind::kHidden;
  // Paddle only adds up the gradients of a hidden boundary, so they may lie in any order.
  if (is_hidden) {
    port.flat_order = ComesFromWindows(term) ? OrderOfImages() : AxesBetween(0, term.rank());
  }
  if (boundary.kind != Boundary::Kind::kView && !boundary.is_spent) {
    backwards_.push_back({term, {port}});
    backwards_.back().message.set_output(boundary.value);
    backwards_.back().message.set_reruns(segment_.has_derivatives);
    if (is_hidden) {
      backwards_.back().message.set_stand_in_size(expressions_.Of(CountOf(term.shape())));
      backwards_.back().message.set_stand_in_dtype(std::string(sir::NameOf(term.dtype())));
    }
  }
  term = builder_.Cut(term);
  expansion_.NoteCut(term);
  sources_[term.id] = {boundary.value, port};
}

absl::Status Region::LowerOp(size_t index) {
  const sir::Op& op = graph_.ops[index];
  if (ops::Is(op, ops::Kind::kClearGradient)) {
    expansion_.AddClear(op);
    return absl::OkStatus();
  }
  for (const auto& [value, id] : versions_.OperandsOf(index)) {
    if (!bindings_.contains(value)) AddOperand(id);
  }
  if (ops::Is(op, ops::Kind::kGrad)) return expansion_.AddGrad(op, builder_, bindings_);
  if (ops::Is(op, ops::Kind::kBackward)) {
    const NodeId first = builder_.size();
    RETURN_IF_ERROR(expansion_.AddBackward(op, builder_, bindings_));
    live_reads_.NoteExpansion(first);
    return absl::OkStatus();
  }
  Extras extras;
  if (const sir::Operand* sparse = ops::SparseOperandOf(op)) {
    extras.rows = AddInput(sparse->id(), MetaOfRows(*sparse));
    region_.mutable_inputs()->rbegin()->set_is_rows(true);
  }
  if (ops::NeedsDraw(op)) {
    extras.draw = AddInput(prepared_.draws.at(index),
                           {.dtype = ops::DrawOf(op) ? DType::kBool : DType::kFloat32,
                            .shape = op.results[0].meta.shape});
  }
  const absl::Status status = live_reads_.Lower(index, extras, bindings_);
  if (status.ok()) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("op ", index, " was lowered only in the dry run: ", status.message()));
}

void Region::AddWrites(const sir::Op& op) {
  for (const sir::ValueId value : op.writes) {
    const bool is_input = arguments_.contains(value);
    if (op.bumps_version && (is_input || std::ranges::binary_search(segment_.outputs, value)))
      region_.add_bumped(value);
    if (!is_input) continue;
    if (!ops::Is(op, ops::Kind::kClearGradient)) {
      written_.insert(value);
    } else if (op.form.as<ops::forms::ClearGradient>().sets_to_zero) {
      written_.erase(value);
    }
  }
}

void Region::AddAutogradStates() {
  using enum sir::AutogradState;
  sir::AutogradStates states;
  for (const size_t index : segment_.region) graph_.ops[index].AddAutogradStatesTo(states);
  for (const auto& [value, state] : states) {
    const bool is_output = std::ranges::binary_search(segment_.outputs, value);
    const bool is_input = arguments_.contains(value) && !prepared_.copies.contains(value);
    if (state == kBare && is_output) region_.add_bare(value);
    if (state == kSome && is_input) region_.add_stateful(value);
    if (state == kStopped && (is_input || is_output)) region_.add_stopped(value);
  }
}

absl::Status Region::LowerOps() {
  const std::set<sir::ValueId> ends = EndsOfDerivatives(graph_, segment_);
  auto boundary = segment_.boundaries.begin();
  for (const size_t index : segment_.region) {
    RETURN_IF_ERROR(LowerOp(index));
    for (const auto& [value, id] : versions_.ResultsOf(index)) {
      if (ends.contains(value))
        expansion_.NoteEnd(value, bindings_.at(value) = Distinct(bindings_.at(value)));
      if (bindings_.contains(value)) versions_[id].term = bindings_[value];
      if (versions_[id].is_output) outputs_[value] = id;
    }
    AddWrites(graph_.ops[index]);
    for (; boundary != segment_.boundaries.end() && boundary->op == index; ++boundary)
      AddBoundary(*boundary);
  }
  return absl::OkStatus();
}

void Region::AddOutputs() {
  for (const sir::ValueId value : segment_.outputs) {
    const Term term = bindings_.at(value);
    const VersionId id = outputs_.at(value);
    const DType dtype = versions_[id].meta.dtype;
    const Port port = {
        .argument = FirstSavedArgument(), .strides = DenseStrides(term.shape()), .dtype = dtype};
    if (versions_[id].is_exposed) {
      input_ports_[first_live_ + static_cast<int64_t>(id)] = port;
    } else {
      split_.readable_outputs.insert(results_.size());
    }
    slots_[id] = value;
    results_.push_back(term.id);
    result_ports_.push_back(port);
    v1::Region::Output& output = *region_.add_outputs();
    output.set_slot(value);
    output.set_dtype(std::string(sir::NameOf(dtype)));
    for (const Number size : expressions_.Of(term.shape())) output.add_shape(size);
  }
  for (const sir::ValueId value : written_) {
    results_.push_back(bindings_.at(value).id);
    result_ports_.push_back(input_ports_.at(arguments_.at(value)));
    result_ports_.back().overwrites_input = true;
  }
}

// A bad index must fail even if nothing needs the result.
void Region::AddChecks() {
  for (NodeId id = 0; id < builder_.size(); ++id) {
    if (builder_.node(id).primitive != Primitive::kCheckIndex) continue;
    split_.readable_outputs.insert(results_.size());
    results_.push_back(id);
  }
}

absl::StatusOr<Graph> Region::Lower() {
  RETURN_IF_ERROR(LowerOps());
  AddOutputs();
  AddAutogradStates();
  AddChecks();
  region_.mutable_gradient_changes()->Add(expansion_.changes().begin(), expansion_.changes().end());
  split_.forward_outputs = results_.size();
  return builder_.Finish(results_);
}

absl::StatusOr<Graph> Region::Differentiate() {
  std::vector<NodeId> ids;
  std::map<NodeId, VersionId> versions;
  for (const auto& [id, source] : sources_) {
    ids.push_back(id);
    versions[id] = source.port.version;
  }
  Reach reach(graph_, versions_);
  const Differentiator differentiator(builder_, ids, {.drops_zeros = has_grad()});
  const NodeId first_of_backward = builder_.size();
  int64_t index = first_live_ + static_cast<int64_t>(versions_.size());
  for (Backward& backward : backwards_) {
    backward.incoming = index;
    const Term incoming = builder_.Input(index++, backward.value.shape(), backward.value.dtype());
    ASSIGN_OR_RETURN(auto gradients, differentiator.GradientsOf({{backward.value, incoming}}));
    if (has_grad()) reach.Follow(backward.stretch.output.version, versions, gradients);
    for (const auto& [id, gradient] : gradients) {
      const Source& source = sources_.at(id);
      if (segment_.has_derivatives && !has_grad() &&
          IsFunctionOfPoints(backward.value, {&builder_, id}))
        backward.stretch.coordinates.push_back(backward.stretch.inputs.size());
      backward.message.add_inputs(source.slot);
      backward.stretch.inputs.push_back(source.port);
      results_.push_back(gradient.id);
    }
    split_.gradient_counts.push_back(backward.stretch.inputs.size());
  }
  split_.first_result = index;
  live_reads_.Redirect(first_of_backward, std::span(results_).subspan(split_.forward_outputs));
  for (const Size& condition : builder_.conditions()) expressions_.Require(condition);

  // As outputs, the versions can be found again after a rewrite.
  std::vector<NodeId> outputs = results_;
  for (VersionId id = 0; id < versions_.size() && !backwards_.empty(); ++id) {
    const bool may_be_saved = !segment_.has_derivatives || versions_[id].is_exposed;
    outputs.push_back(may_be_saved ? versions_[id].term.id : results_[0]);
  }
  return builder_.Finish(outputs);
}

std::vector<Recomputation> Region::PlanRecomputations(const Graph& whole) {
  if (backwards_.empty()) return {};
  const std::vector<NodeId> nodes(whole.outputs.begin() + std::ssize(results_),
                                  whole.outputs.end());
  const LoweredRegion region = {graph_, versions_, whole, nodes, slots_, prepared_.draws};
  Recomputer recomputer(region);
  if (!segment_.has_derivatives) {
    std::vector<Stretch> stretches;
    for (const Backward& backward : backwards_) stretches.push_back(backward.stretch);
    split_.checkpoints = recomputer.ChooseCheckpoints(stretches, SavedNodes(whole, split_));
  }
  std::vector<Recomputation> recomputations;
  for (Backward& backward : backwards_) {
    backward.recomputation = segment_.has_derivatives
                                 ? WriteRerun(region, backward.stretch, expressions_)
                                 : recomputer.Write(backward.stretch, expressions_);
    for (const auto& [input, node] : backward.recomputation.saved) split_.checkpoints.insert(node);
    for (const uint32_t input : DecisiveInputsOf(region, backward.stretch))
      backward.message.add_decisive(input);
    recomputations.push_back(backward.recomputation);
  }
  return recomputations;
}

SplitGraph Region::Split(const Graph& whole) {
  SplitGraph split = SplitAtBackward(whole, split_);
  AddSavedBlocks(split);
  return split;
}

// Values share a block if the same backwards read them, so each is freed as early as it can be.
void Region::AddSavedBlocks(const SplitGraph& split) {
  std::map<int64_t, std::set<size_t>> readers;
  for (size_t i = 0; i < backwards_.size(); ++i) {
    for (const Node& node : split.backwards[i].nodes) {
      if (node.primitive == Primitive::kInput) readers[node.as<InputIndex>().index].insert(i);
    }
    for (const auto& [input, node] : backwards_[i].recomputation.saved) {
      readers[split_.first_result + static_cast<int64_t>(split.saved.at(node))].insert(i);
    }
  }
  std::map<std::set<size_t>, int> blocks;
  for (size_t i = result_ports_.size(); i < split.forward.outputs.size(); ++i) {
    const auto [entry, is_new] = blocks.try_emplace(
        readers[split_.first_result + static_cast<int64_t>(i)], region_.saved_bytes_size());
    const int block = entry->second;
    if (is_new) {
      region_.add_saved_bytes(0);
      for (const size_t reader : entry->first) backwards_[reader].message.add_saved(block);
    }
    const Node& node = split.forward[split.forward.outputs[i]];
    const auto offset = static_cast<Number>(region_.saved_bytes(block));
    result_ports_.push_back(
        {.argument = FirstSavedArgument() + block, .byte_offset = offset, .dtype = node.dtype});
    region_.set_saved_bytes(
        block,
        expressions_.Add(offset, expressions_.Of(BufferBytes(CountOf(node.shape), node.dtype))));
  }
}

v1::Region::Constant& Region::AddConstant(int64_t index, HoistedConstant& constant,
                                          std::map<int64_t, Port>& ports) {
  input_ports_[index] = {.argument = ArgumentCount(),
                         .strides = constant.strides,
                         .dtype = constant.graph.nodes.back().dtype};
  v1::Region::Constant& message = *region_.add_constants();
  message.set_bytes(constant.bytes);
  for (Node& node : constant.graph.nodes) {
    auto* input = std::get_if<InputIndex>(&node.attribute);
    if (input == nullptr) continue;
    Port port = input_ports_.at(input->index);
    input->index = message.inputs_size();
    message.add_inputs(std::exchange(port.argument, message.inputs_size()));
    ports[input->index] = std::move(port);
  }
  return message;
}

void Region::SetForward(CompiledProgram forward) {
  for (int64_t i = 0; i < std::ssize(result_ports_); ++i) {
    Port& port = input_ports_[split_.first_result + i] = result_ports_[i];
    port.strides = std::move(forward.output_strides[i]);
  }
  *region_.mutable_forward() = std::move(forward.program);
}

// Says where its checkpoints lie, now that forward has laid them out.
void Region::AddRecomputation(Backward& backward, const SplitGraph& split) {
  auto& [message, kept, saved, is_derivable] = backward.recomputation;
  for (const auto& [index, id] : saved) {
    const size_t result = split.saved.at(id);
    const Node& node = split.forward[split.forward.outputs[result]];
    const Port& port = input_ports_.at(split_.first_result + static_cast<int64_t>(result));
    v1::Recomputation::Input& input = *message.mutable_inputs(index);
    input.set_dtype(std::string(sir::NameOf(node.dtype)));
    v1::Array& array = *input.mutable_saved();
    array.mutable_address()->set_argument(port.argument);
    array.mutable_address()->set_offset(port.byte_offset);
    for (const Number size : expressions_.Of(node.shape)) array.add_shape(size);
    for (const Number step : expressions_.Of(port.strides.value_or(Shape{})))
      array.add_strides(step);
  }
  backward.message.mutable_read()->Add(kept.begin(), kept.end());
  backward.message.set_is_derivable(is_derivable);
  backward.message.set_recomputation(CanonicalBytes(message));
}

absl::StatusOr<Signature> Region::PrepareBackward(size_t index, const SplitGraph& split) {
  Backward& backward = backwards_[index];
  AddRecomputation(backward, split);
  uint32_t next_argument = ArgumentCount();
  input_ports_[backward.incoming] = PortOfGradient(backward.stretch.output, next_argument);
  std::vector<Port> gradient_ports;
  for (const GradientPort& port : backward.stretch.inputs) {
    gradient_ports.push_back(PortOfGradient(port, ++next_argument));
  }
  std::set<uint32_t> read(backward.message.read().begin(), backward.message.read().end());
  for (const Node& node : split.backwards[index].nodes) {
    if (node.primitive != Primitive::kInput) continue;
    if (split_.exposed_inputs.contains(node.as<InputIndex>().index)) {
      return absl::InternalError("a backward reads an input where eager's does not");
    }
    const auto argument = static_cast<int>(input_ports_.at(node.as<InputIndex>().index).argument);
    const int output = argument - region_.inputs_size();
    if (output >= region_.outputs_size()) continue;
    const uint32_t slot =
        output < 0 ? region_.inputs(argument).slot() : region_.outputs(output).slot();
    if (read.insert(slot).second) backward.message.add_read(slot);
  }
  return Signature{&input_ports_, std::move(gradient_ports)};
}

void Region::SetBackward(size_t index, v1::Program program) {
  *backwards_[index].message.mutable_program() = std::move(program);
}

CompiledRegion Region::Finish() && {
  CompiledRegion compiled = {std::move(region_)};
  for (Backward& backward : backwards_) compiled.backwards.push_back(std::move(backward.message));
  return compiled;
}

}  // namespace sotd::compiler
