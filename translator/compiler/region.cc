#include "translator/compiler/region.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/compiler/emit/program.h"
#include "translator/compiler/lowering/lower.h"
#include "translator/compiler/passes/bands.h"
#include "translator/compiler/passes/gradient.h"
#include "translator/compiler/passes/products.h"
#include "translator/compiler/passes/split.h"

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
class Compilation {
 public:
  Compilation(const sir::Graph& graph, const Segment& segment, const v1::Target& target,
              Module& module, Formulas& formulas, std::string* dump)
      : graph_(graph),
        segment_(segment),
        target_(target),
        module_(module),
        formulas_(formulas),
        dump_(dump) {}

  absl::StatusOr<CompiledRegion> Run(const PreparedSlots& slots) && {
    RETURN_IF_ERROR(LowerOps(slots));
    AddOutputs();
    AddChecks();
    split_.forward_outputs = results_.size();
    split_.first_result = region_.inputs_size() + std::ssize(roots_);
    AddGradients();
    for (const Size& condition : builder_.conditions()) formulas_.Require(condition);
    const Graph joint = RewriteProducts(builder_.Finish(results_));
    Show("primitives", joint);
    const SplitGraph split = SplitAtBackward(joint, split_);
    AddSavedBlocks(split);
    CompileForward(split.forward);
    std::vector<v1::Backward> backwards;
    for (size_t i = 0; i < roots_.size(); ++i) {
      backwards.push_back(CompileBackward(std::move(roots_[i]), split.backwards[i]));
    }
    return CompiledRegion{std::move(region_), std::move(backwards)};
  }

 private:
  // What backwards give gradients to: an input or a joint.
  struct Source {
    uint32_t slot = 0;
    Shape gradient_strides;
  };

  // A joint that has a backward.
  struct Root {
    Term value;
    Shape gradient_strides;
    v1::Backward backward;
    std::vector<Port> gradient_ports;
    int64_t incoming = 0;  // The input that is its gradient.
  };

  uint32_t FirstSavedArgument() const { return region_.inputs_size() + region_.outputs_size(); }

  template <typename Result>
  void Show(const char* title, const Result& result) {
    if (dump_ != nullptr) absl::StrAppend(dump_, "--- ", title, "\n", Dump(result));
  }

  Term AddInput(uint32_t slot, const sir::TensorMeta& meta) {
    const auto argument = static_cast<uint32_t>(region_.inputs_size());
    region_.add_inputs()->set_slot(slot);
    input_ports_[argument] = {
        .argument = argument, .strides = StridesOf(meta), .dtype = meta.dtype};
    const Term term = builder_.Input(argument, meta.shape, TypeOf(meta.dtype));
    if (!meta.stop_gradient) sources_[term.id] = {slot, DenseStrides(meta.shape)};
    return term;
  }

  void AddJoint(const Joint& joint) {
    Term& term = bindings_.at(joint.value);
    const bool is_hidden = joint.kind == Joint::Kind::kHidden;
    // Paddle only adds up the gradients of a hidden joint, so they may lie in any order.
    const Shape strides = is_hidden && ComesFromWindows(term)
                              ? DenseStrides(term.shape(), {0, 2, 3, 1})
                              : DenseStrides(term.shape());
    if (joint.kind != Joint::Kind::kView) {
      roots_.push_back({term, strides});
      roots_.back().backward.set_output(joint.value);
      if (is_hidden) roots_.back().backward.set_stand_in_size(formulas_.Of(CountOf(term.shape())));
    }
    term = builder_.Cut(term);
    sources_[term.id] = {joint.value, strides};
  }

  absl::Status LowerOps(const PreparedSlots& slots) {
    auto joint = segment_.joints.begin();
    for (const size_t index : segment_.region) {
      const sir::Op& op = graph_.ops[index];
      for (const sir::Operand& operand : op.form.operands) {
        if (!operand.value || !operand.meta || bindings_.contains(*operand.value) ||
            CountOf(operand.meta->shape) == 0) {
          continue;
        }
        const auto copy = slots.copies.find(*operand.value);
        const Term term =
            AddInput(copy == slots.copies.end() ? *operand.value : copy->second, *operand.meta);
        bindings_[*operand.value] = term;
        arguments_[*operand.value] = term.node().index;
      }
      std::optional<Term> draw;
      if (NeedsDraw(op)) {
        draw = AddInput(slots.draws.at(index),
                        {.dtype = sir::DType::kBool, .shape = op.results[0].meta.shape});
      }
      if (!Lower(graph_, op, draw, builder_, bindings_)) {
        return absl::InternalError(absl::StrCat("op ", index, " was lowered only on trial"));
      }
      if (!op.form.in_place) written_.insert(op.writes.begin(), op.writes.end());
      for (; joint != segment_.joints.end() && joint->op == index; ++joint) AddJoint(*joint);
    }
    return absl::OkStatus();
  }

  void AddOutputs() {
    for (const sir::ValueId value : segment_.outputs) {
      const Term term = bindings_.at(value);
      const sir::DType dtype = graph_.values[value].meta.value_or(sir::TensorMeta{}).dtype;
      results_.push_back(term.id);
      result_ports_.push_back({.argument = FirstSavedArgument(),
                               .strides = DenseStrides(term.shape()),
                               .dtype = dtype});
      v1::Region::Output& output = *region_.add_outputs();
      output.set_slot(value);
      output.set_dtype(std::string(sir::NameOf(dtype)));
      for (const Number size : formulas_.Of(term.shape())) output.add_shape(size);
    }
    // Backward may read an output where it lies if eager's does.
    for (const Joint& joint : segment_.joints) {
      if (joint.kind != Joint::Kind::kOutput || !SavesResult(graph_.ops[joint.op])) continue;
      split_.readable_outputs.insert(std::ranges::find(segment_.outputs, joint.value) -
                                     segment_.outputs.begin());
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

  // Inputs are numbered like the arguments, and the gradients of the roots follow them.
  void AddGradients() {
    std::vector<NodeId> ids;
    for (const auto& [id, source] : sources_) ids.push_back(id);
    const Differentiator differentiator(builder_, ids);
    int64_t index = region_.inputs_size();
    for (Root& root : roots_) {
      root.incoming = index;
      const Term incoming = builder_.Input(index++, root.value.shape());
      for (const auto& [id, gradient] : differentiator.GradientsOf(root.value, incoming)) {
        const Source& source = sources_.at(id);
        root.backward.add_inputs(source.slot);
        root.gradient_ports.push_back({.strides = source.gradient_strides});
        results_.push_back(gradient.id);
      }
      split_.gradient_counts.push_back(root.gradient_ports.size());
    }
  }

  // Values share a block if the same backwards read them, so each is freed as early as it can be.
  void AddSavedBlocks(const SplitGraph& split) {
    std::map<int64_t, std::vector<size_t>> readers;
    for (size_t i = 0; i < roots_.size(); ++i) {
      for (const Node& node : split.backwards[i].nodes) {
        if (node.primitive == Primitive::kInput) readers[node.index].push_back(i);
      }
    }
    std::map<std::vector<size_t>, int> blocks;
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

  v1::Backward CompileBackward(Root root, const Graph& graph) {
    uint32_t next_argument = FirstSavedArgument() + region_.saved_bytes_size();
    input_ports_[root.incoming] = {.argument = next_argument, .strides = root.gradient_strides};
    for (Port& port : root.gradient_ports) port.argument = ++next_argument;
    for (const Node& node : graph.nodes) {
      if (node.primitive != Primitive::kInput) continue;
      const auto argument = static_cast<int>(input_ports_.at(node.index).argument);
      const int output = argument - region_.inputs_size();
      if (output < 0) {
        root.backward.add_read(region_.inputs(argument).slot());
      } else if (output < region_.outputs_size()) {
        root.backward.add_read(region_.outputs(output).slot());
      }
    }
    *root.backward.mutable_program() = Emit(
        "backward", ChooseLayout(graph, input_ports_, root.gradient_ports, PrefersOneDnn(target_)));
    return std::move(root.backward);
  }

  v1::Program Emit(const char* title, Layout layout) {
    std::vector<Step> steps = FormBands(layout, Fuse(layout), PrefersOneDnn(target_));
    for (Step& step : steps) {
      if (!step.bands) KeepCostlyValues(step, layout);
    }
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
  Bindings bindings_;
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
