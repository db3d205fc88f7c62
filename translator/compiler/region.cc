#include "translator/compiler/region.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/autodiff/live_reads.h"
#include "translator/compiler/autodiff/recomputation.h"
#include "translator/compiler/autodiff/split.h"
#include "translator/compiler/cpu/bands.h"
#include "translator/compiler/cpu/emit/program.h"
#include "translator/compiler/cpu/in_place.h"
#include "translator/compiler/cpu/products.h"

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
    if (!IsPointwise(node.primitive) && !term.Is(Primitive::kWithGradient) &&
        !term.Is(Primitive::kConcat)) {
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

// The making of one region. plan.proto has the order of its programs' arguments.
//
// The indices of the primitive graph's inputs run through the region's inputs, the live value of
// each version, the gradients of the roots, and forward's results.
class Compilation {
 public:
  Compilation(const sir::Graph& graph, const Segment& segment, const v1::Target& target,
              Module& module, Formulas& formulas, std::string* dump)
      : graph_(graph),
        segment_(segment),
        target_(target),
        module_(module),
        formulas_(formulas),
        dump_(dump),
        versions_(graph, segment),
        first_live_(static_cast<int64_t>(versions_.size() + segment.region.size())),
        live_reads_(graph, versions_, builder_, first_live_) {}

  absl::StatusOr<CompiledRegion> Run(const PreparedSlots& slots) && {
    RETURN_IF_ERROR(LowerOps(slots));
    AddOutputs();
    AddChecks();
    split_.forward_outputs = results_.size();
    AddGradients();
    for (const Size& condition : builder_.conditions()) formulas_.Require(condition);
    const SplitGraph split = Split(slots);
    AddSavedBlocks(split);
    CompileForward(split.forward);
    std::vector<v1::Backward> backwards;
    for (size_t i = 0; i < roots_.size(); ++i) {
      AddRecomputation(roots_[i], split);
      ASSIGN_OR_RETURN(v1::Backward backward,
                       CompileBackward(std::move(roots_[i]), split.backwards[i]));
      backwards.push_back(std::move(backward));
    }
    return CompiledRegion{std::move(region_), std::move(backwards)};
  }

 private:
  // What backwards give gradients to: an input or a joint.
  struct Source {
    uint32_t slot = 0;
    GradientPort port;
  };

  // A joint that has a backward.
  struct Root {
    Term value;
    Stretch stretch;
    v1::Backward backward;
    Recomputation recomputation;
    int64_t incoming = 0;  // The input that is its gradient.
  };

  uint32_t FirstSavedArgument() const { return region_.inputs_size() + region_.outputs_size(); }

  template <typename Result>
  void Show(const char* title, const Result& result) {
    if (dump_ != nullptr) absl::StrAppend(dump_, "--- ", title, "\n", Dump(result));
  }

  Shape GradientStrides(const GradientPort& port) const {
    const Shape& shape = versions_[port.version].meta.shape;
    return port.flat_order ? DenseStrides(shape, *port.flat_order) : DenseStrides(shape);
  }

  Term AddInput(uint32_t slot, const sir::TensorMeta& meta) {
    const auto argument = static_cast<uint32_t>(region_.inputs_size());
    region_.add_inputs()->set_slot(slot);
    input_ports_[argument] = {
        .argument = argument, .strides = StridesOf(meta), .dtype = meta.dtype};
    return builder_.Input(argument, meta.shape, TypeOf(meta.dtype));
  }

  void AddOperand(VersionId id, const PreparedSlots& slots) {
    Version& version = versions_[id];
    const auto copy = slots.copies.find(version.value);
    const uint32_t slot = slots_[id] = copy == slots.copies.end() ? version.value : copy->second;
    const Term term = version.term = bindings_[version.value] = AddInput(slot, version.meta);
    const int64_t argument = arguments_[version.value] = term.node().index;
    if (!version.meta.stop_gradient) sources_[term.id] = {slot, {id}};
    if (!version.is_exposed) return;
    split_.exposed_inputs.insert(argument);
    input_ports_[first_live_ + static_cast<int64_t>(id)] = input_ports_[argument];
  }

  void AddJoint(const Joint& joint) {
    Term& term = bindings_.at(joint.value);
    GradientPort port = {versions_.ResultsOf(joint.op).at(joint.value)};
    const bool is_hidden = joint.kind == Joint::Kind::kHidden;
    // Paddle only adds up the gradients of a hidden joint, so they may lie in any order.
    if (is_hidden) {
      port.flat_order = ComesFromWindows(term) ? Dims{0, 2, 3, 1} : AxesBetween(0, term.rank());
    }
    if (joint.kind != Joint::Kind::kView) {
      roots_.push_back({term, {port}});
      roots_.back().backward.set_output(joint.value);
      if (is_hidden) roots_.back().backward.set_stand_in_size(formulas_.Of(CountOf(term.shape())));
    }
    term = builder_.Cut(term);
    sources_[term.id] = {joint.value, port};
  }

  absl::Status LowerOps(const PreparedSlots& slots) {
    auto joint = segment_.joints.begin();
    for (const size_t index : segment_.region) {
      const sir::Op& op = graph_.ops[index];
      for (const auto& [value, id] : versions_.OperandsOf(index)) {
        if (!bindings_.contains(value)) AddOperand(id, slots);
      }
      std::optional<Term> draw;
      if (NeedsDraw(op)) {
        draw = AddInput(slots.draws.at(index),
                        {.dtype = sir::DType::kBool, .shape = op.results[0].meta.shape});
      }
      if (!live_reads_.Lower(index, draw, bindings_)) {
        return absl::InternalError(absl::StrCat("op ", index, " was lowered only on trial"));
      }
      for (const auto& [value, id] : versions_.ResultsOf(index)) {
        if (bindings_.contains(value)) versions_[id].term = bindings_[value];
        if (versions_[id].is_output) outputs_[value] = id;
      }
      if (!op.form.in_place) written_.insert(op.writes.begin(), op.writes.end());
      for (; joint != segment_.joints.end() && joint->op == index; ++joint) AddJoint(*joint);
    }
    return absl::OkStatus();
  }

  void AddOutputs() {
    for (const sir::ValueId value : segment_.outputs) {
      const Term term = bindings_.at(value);
      const VersionId id = outputs_.at(value);
      const sir::DType dtype = versions_[id].meta.dtype;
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
      for (const Number size : formulas_.Of(term.shape())) output.add_shape(size);
    }
    for (const sir::ValueId value : written_) {
      results_.push_back(bindings_.at(value).id);
      result_ports_.push_back(input_ports_.at(arguments_.at(value)));
      result_ports_.back().overwrites_input = true;
    }
  }

  // A bad index must fail even if nothing needs the result.
  void AddChecks() {
    for (NodeId id = 0; id < builder_.size(); ++id) {
      if (builder_.node(id).primitive != Primitive::kCheckIndex) continue;
      split_.readable_outputs.insert(results_.size());
      results_.push_back(id);
    }
  }

  void AddGradients() {
    std::vector<NodeId> ids;
    for (const auto& [id, source] : sources_) ids.push_back(id);
    const Differentiator differentiator(builder_, ids);
    const NodeId first_of_backward = builder_.size();
    int64_t index = first_live_ + static_cast<int64_t>(versions_.size());
    for (Root& root : roots_) {
      root.incoming = index;
      const Term incoming = builder_.Input(index++, root.value.shape());
      for (const auto& [id, gradient] : differentiator.GradientsOf(root.value, incoming)) {
        const Source& source = sources_.at(id);
        root.backward.add_inputs(source.slot);
        root.stretch.inputs.push_back(source.port);
        results_.push_back(gradient.id);
      }
      split_.gradient_counts.push_back(root.stretch.inputs.size());
    }
    split_.first_result = index;
    live_reads_.Redirect(first_of_backward, std::span(results_).subspan(split_.forward_outputs));
  }

  // Forward saves what the backwards need, and the checkpoints of their recomputations.
  SplitGraph Split(const PreparedSlots& slots) {
    // As outputs, the versions can be found again after the rewrite.
    std::vector<NodeId> outputs = results_;
    for (VersionId id = 0; id < versions_.size() && !roots_.empty(); ++id) {
      outputs.push_back(versions_[id].term.id);
    }
    const Graph joint = RewriteProducts(builder_.Finish(outputs));
    Show("primitives", joint);
    if (roots_.empty()) return SplitAtBackward(joint, split_);

    const std::vector<NodeId> nodes(joint.outputs.begin() + std::ssize(results_),
                                    joint.outputs.end());
    Recomputer recomputer(graph_, versions_, joint, nodes, slots_, slots.draws);
    std::vector<Stretch> stretches;
    for (const Root& root : roots_) stretches.push_back(root.stretch);
    split_.checkpoints = recomputer.ChooseCheckpoints(stretches, SavedNodes(joint, split_));
    for (Root& root : roots_) root.recomputation = recomputer.Write(root.stretch, formulas_);
    return SplitAtBackward(joint, split_);
  }

  // Values share a block if the same backwards read them, so each is freed as early as it can be.
  void AddSavedBlocks(const SplitGraph& split) {
    std::map<int64_t, std::set<size_t>> readers;
    for (size_t i = 0; i < roots_.size(); ++i) {
      for (const Node& node : split.backwards[i].nodes) {
        if (node.primitive == Primitive::kInput) readers[node.index].insert(i);
      }
      for (const auto& [input, node] : roots_[i].recomputation.saved) {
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
        for (const size_t reader : entry->first) roots_[reader].backward.add_saved(block);
      }
      const Node& node = split.forward[split.forward.outputs[i]];
      const auto offset = static_cast<Number>(region_.saved_bytes(block));
      result_ports_.push_back({.argument = FirstSavedArgument() + block,
                               .byte_offset = offset,
                               .dtype = StorageOf(node.type)});
      region_.set_saved_bytes(
          block, formulas_.Add(offset, formulas_.Of(BufferBytes(CountOf(node.shape), node.type))));
    }
  }

  void CompileForward(const Graph& forward) {
    Layout layout = ChooseLayout(forward, input_ports_, result_ports_, PrefersOneDnn(target_));
    for (int64_t i = 0; i < std::ssize(result_ports_); ++i) {
      Port& port = input_ports_[split_.first_result + i] = result_ports_[i];
      port.strides = layout.placements[layout.graph.outputs[i]].strides;
    }
    *region_.mutable_forward() = Emit("forward", std::move(layout));
  }

  // Says where its checkpoints lie, now that forward has laid them out.
  void AddRecomputation(Root& root, const SplitGraph& split) {
    auto& [message, kept, decisive, saved] = root.recomputation;
    for (const auto& [index, id] : saved) {
      const size_t result = split.saved.at(id);
      const Node& node = split.forward[split.forward.outputs[result]];
      const Port& port = input_ports_.at(split_.first_result + static_cast<int64_t>(result));
      v1::Recomputation::Input& input = *message.mutable_inputs(index);
      v1::Array& array =
          node.type == Type::kFloat ? *input.mutable_floats() : *input.mutable_integers();
      array.mutable_address()->set_argument(port.argument);
      array.mutable_address()->set_offset(port.byte_offset);
      for (const Number size : formulas_.Of(node.shape)) array.add_shape(size);
      for (const Number step : formulas_.Of(port.strides.value_or(Shape{})))
        array.add_strides(step);
    }
    root.backward.mutable_read()->Add(kept.begin(), kept.end());
    root.backward.mutable_decisive()->Add(decisive.begin(), decisive.end());
    root.backward.set_recomputation(CanonicalBytes(message));
  }

  absl::StatusOr<v1::Backward> CompileBackward(Root root, const Graph& graph) {
    uint32_t next_argument = FirstSavedArgument() + region_.saved_bytes_size();
    input_ports_[root.incoming] = {.argument = next_argument,
                                   .strides = GradientStrides(root.stretch.output)};
    std::vector<Port> gradient_ports;
    for (const GradientPort& port : root.stretch.inputs) {
      gradient_ports.push_back({.argument = ++next_argument, .strides = GradientStrides(port)});
    }
    std::set<uint32_t> read(root.backward.read().begin(), root.backward.read().end());
    for (const Node& node : graph.nodes) {
      if (node.primitive != Primitive::kInput) continue;
      if (split_.exposed_inputs.contains(node.index)) {
        return absl::InternalError("a backward reads an input where eager's does not");
      }
      const auto argument = static_cast<int>(input_ports_.at(node.index).argument);
      const int output = argument - region_.inputs_size();
      if (output >= region_.outputs_size()) continue;
      const uint32_t slot =
          output < 0 ? region_.inputs(argument).slot() : region_.outputs(output).slot();
      if (read.insert(slot).second) root.backward.add_read(slot);
    }
    *root.backward.mutable_program() =
        Emit("backward", ChooseLayout(graph, input_ports_, gradient_ports, PrefersOneDnn(target_)));
    return std::move(root.backward);
  }

  v1::Program Emit(const char* title, Layout layout) {
    std::vector<Step> steps = FormBands(layout, Fuse(layout), PrefersOneDnn(target_));
    for (Step& step : steps) {
      if (!step.bands) KeepCostlyValues(step, layout);
    }
    ComputeInPlace(layout, steps);
    const MemoryPlan memory = PlanMemory(layout, steps, formulas_);
    Show(title, layout);
    Show("steps", steps);
    Show("memory", memory);
    return EmitProgram({layout, memory, target_, formulas_}, steps, module_,
                       [&](const Layout& body) { return Emit("band", body); });
  }

  const sir::Graph& graph_;
  const Segment& segment_;
  const v1::Target& target_;
  Module& module_;
  Formulas& formulas_;
  std::string* dump_;

  v1::Region region_;
  Builder builder_;
  Versions versions_;
  int64_t first_live_;
  LiveReads live_reads_;
  Bindings bindings_;
  std::map<VersionId, uint32_t> slots_;  // Of the inputs and outputs.
  std::map<sir::ValueId, VersionId> outputs_;
  std::map<sir::ValueId, int64_t> arguments_;
  std::set<sir::ValueId> written_;
  std::map<NodeId, Source> sources_;
  std::vector<Root> roots_;
  SplitOptions split_;
  std::vector<NodeId> results_;  // Outputs, new contents of inputs, checks, and gradients.
  std::map<int64_t, Port> input_ports_;
  std::vector<Port> result_ports_;
};

}  // namespace

absl::StatusOr<CompiledRegion> RegionCompiler::Compile(const Segment& segment,
                                                       const PreparedSlots& slots) {
  return Compilation(graph_, segment, target_, module_, formulas_, dump_).Run(slots);
}

}  // namespace sotd::compiler
