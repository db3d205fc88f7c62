#include "translator/compiler/region.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/compiler/emit/program.h"
#include "translator/compiler/lowering/lower.h"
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

  absl::StatusOr<v1::Region> Run(const PreparedSlots& slots) && {
    RETURN_IF_ERROR(LowerOps(slots));
    AddOutputs();
    SplitOptions options = {.forward_outputs = results_.size(), .first_result = FirstResult()};
    if (const std::optional<size_t> output = segment_.differentiable_output) {
      AddGradients(*output);
      if (SavesResult(*makers_.at(segment_.outputs[*output]))) options.readable_output = output;
    }
    for (const Size& condition : builder_.conditions()) formulas_.Require(condition);
    const Graph joint = RewriteProducts(builder_.Finish(results_));
    Show("primitives", joint);
    const SplitGraph split = SplitAtBackward(joint, options);
    CompileForward(split.forward);
    if (segment_.differentiable_output) CompileBackward(split.backward);
    return std::move(region_);
  }

 private:
  uint32_t SavedArgument() const { return region_.inputs_size() + region_.outputs_size(); }
  // Inputs are numbered like the arguments, and the output's gradient follows them.
  int64_t GradientIndex() const { return region_.inputs_size(); }
  int64_t FirstResult() const { return GradientIndex() + 1; }

  template <typename Result>
  void Show(const char* title, const Result& result) {
    if (dump_ != nullptr) absl::StrAppend(dump_, "--- ", title, "\n", Dump(result));
  }

  Term AddInput(uint32_t slot, const sir::TensorMeta& meta) {
    const auto argument = static_cast<uint32_t>(region_.inputs_size());
    region_.add_inputs()->set_slot(slot);
    input_ports_[argument] = {.argument = argument,
                              .strides = StridesOf(meta),
                              .is_bool = meta.dtype == sir::DType::kBool};
    const Term term = builder_.Input(argument, meta.shape);
    if (!meta.stop_gradient) differentiable_inputs_.push_back(term);
    return term;
  }

  absl::Status LowerOps(const PreparedSlots& slots) {
    for (const size_t index : segment_.region) {
      const sir::Op& op = graph_.ops[index];
      for (const sir::Operand& operand : op.form.operands) {
        if (!operand.value || !operand.meta || bindings_.contains(*operand.value)) continue;
        const auto copy = slots.copies.find(*operand.value);
        const Term term =
            AddInput(copy == slots.copies.end() ? *operand.value : copy->second, *operand.meta);
        bindings_[*operand.value] = term;
        arguments_[*operand.value] = term.node().index;
      }
      std::optional<Term> draw;
      if (NeedsDraw(op))
        draw = AddInput(slots.draws.at(index), {.shape = op.results[0].meta.shape});
      if (!Lower(graph_, op, draw, builder_, bindings_)) {
        return absl::InternalError(absl::StrCat("op ", index, " was lowered only on trial"));
      }
      written_.insert(op.writes.begin(), op.writes.end());
      for (const sir::Result& result : op.results) makers_.try_emplace(result.value, &op);
    }
    return absl::OkStatus();
  }

  void AddOutputs() {
    for (const sir::ValueId value : segment_.outputs) {
      const Term term = bindings_.at(value);
      const sir::DType dtype = graph_.values[value].meta.value_or(sir::TensorMeta{}).dtype;
      results_.push_back(term.id);
      result_ports_.push_back({.argument = SavedArgument(),
                               .strides = DenseStrides(term.shape()),
                               .is_bool = dtype == sir::DType::kBool});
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

  void AddGradients(size_t index) {
    region_.mutable_outputs(static_cast<int>(index))->set_differentiable(true);
    const Term output = {&builder_, results_[index]};
    input_ports_[GradientIndex()] = {.argument = SavedArgument() + 1,
                                     .strides = DenseStrides(output.shape())};
    const std::vector<std::optional<Term>> gradients = Differentiate(
        output, builder_.Input(GradientIndex(), output.shape()), differentiable_inputs_);
    for (size_t i = 0; i < gradients.size(); ++i) {
      const std::optional<Term>& gradient = gradients[i];
      if (!gradient) continue;
      region_.mutable_inputs(static_cast<int>(differentiable_inputs_[i].node().index))
          ->set_needs_gradient(true);
      results_.push_back(gradient->id);
      gradient_ports_.push_back(
          {.argument = static_cast<uint32_t>(SavedArgument() + 2 + gradient_ports_.size()),
           .strides = DenseStrides(gradient->shape())});
    }
  }

  void CompileForward(const Graph& forward) {
    Number saved_bytes = 0;
    for (size_t i = result_ports_.size(); i < forward.outputs.size(); ++i) {
      result_ports_.push_back({.argument = SavedArgument(), .byte_offset = saved_bytes});
      const Size bytes = BufferBytes(CountOf(forward[forward.outputs[i]].shape));
      saved_bytes = formulas_.Add(saved_bytes, formulas_.Of(bytes));
    }
    region_.set_saved_bytes(saved_bytes);
    Layout layout = ChooseLayout(forward, input_ports_, result_ports_, target_.has_onednn());
    for (int64_t i = 0; i < std::ssize(result_ports_); ++i) {
      Port& port = input_ports_[FirstResult() + i] = result_ports_[i];
      port.strides = layout.placements[layout.graph.outputs[i]].strides;
    }
    *region_.mutable_forward() = Emit("forward", std::move(layout));
  }

  void CompileBackward(const Graph& backward) {
    for (const Node& node : backward.nodes) {
      if (node.primitive != Primitive::kInput) continue;
      const auto argument = static_cast<int>(input_ports_.at(node.index).argument);
      const int output = argument - region_.inputs_size();
      if (output < 0) {
        region_.mutable_inputs(argument)->set_read_by_backward(true);
      } else if (output < region_.outputs_size()) {
        region_.mutable_outputs(output)->set_read_by_backward(true);
      }
    }
    *region_.mutable_backward() = Emit(
        "backward", ChooseLayout(backward, input_ports_, gradient_ports_, target_.has_onednn()));
  }

  v1::Program Emit(const char* title, Layout layout) {
    const std::vector<Step> steps = Fuse(layout);
    const MemoryPlan memory = PlanMemory(layout, steps, formulas_);
    Show(title, layout);
    Show("steps", steps);
    Show("memory", memory);
    return EmitProgram({layout, memory, target_, formulas_}, steps, module_);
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
  std::map<sir::ValueId, const sir::Op*> makers_;
  std::set<sir::ValueId> written_;
  std::vector<Term> differentiable_inputs_;
  std::vector<NodeId> results_;  // Outputs, new contents of inputs, and gradients.
  std::map<int64_t, Port> input_ports_;
  std::vector<Port> result_ports_;
  std::vector<Port> gradient_ports_;
};

}  // namespace

absl::StatusOr<v1::Region> RegionCompiler::Compile(const Segment& segment,
                                                   const PreparedSlots& slots) {
  return Compilation(graph_, segment, target_, module_, formulas_, dump_).Run(slots);
}

}  // namespace sotd::compiler
