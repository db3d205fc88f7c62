#include "translator/simulator/tensors/tensors.h"

#include "base/helpers.h"
#include "translator/ops/op_set.h"
#include "translator/ops/state/tape.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/tensors/recording.h"
#include "translator/simulator/tensors/revealing.h"

namespace sotd::simulator {
namespace {

// Dearer than an instruction, since each op is also planned, stored and compiled.
constexpr int64_t kTicksPerOp = 20;

[[noreturn]] void RefuseLeaf(const std::string& callee, const absl::Status& status) {
  const bool is_of_data =
      status.code() == sir::kDependsOnData || status.code() == sir::kLacksElements;
  const Reason reason = status.code() == sir::kWouldRaise ? Reason::kRaises
                        : is_of_data                      ? Reason::kShapeFromData
                                                          : Reason::kUnsupportedOp;
  const std::string message(status.message());
  Refuse(reason, message.starts_with(callee) ? message : callee + ": " + message);
}

void Replace(sir::Argument& argument, sir::ValueId old, sir::ValueId replacement) {
  if (argument.is_value() && argument.value == old) argument.value = replacement;
  for (sir::Argument& item : argument.items) Replace(item, old, replacement);
}

bool IsUninitialized(Heap& heap, Value value) {
  return heap.As<Tensor>(value) != nullptr && heap.Open(value)->source &&
         !heap.facts().Follow(Read::kMeta, {*heap.Open(value)->source});
}

}  // namespace

Value DTypeOf(Heap& heap, const sir::TensorMeta& meta) {
  return heap.Named("dtype." + std::string(sir::NameOf(meta.dtype)));
}

Value PlaceOf(Heap& heap, const sir::TensorMeta& meta) { return heap.Named("Place." + meta.place); }

Tensors::Tensors(Heap& heap) : heap_(&heap), gradients_(heap, *this) {}
Tensors::~Tensors() = default;

Tensors::Recording& Tensors::Begin() {
  if (recording_) return *recording_;
  const Value modes = Query(*heap_, helpers::queries::kPaddleModes, {});
  const bool grad_enabled = IntOf(*heap_, Present(ItemAt(*heap_, modes, 0))) != 0;
  const Value has_strides = Present(ItemAt(*heap_, modes, 1));
  if (heap_->TypeNameOf(has_strides) != "bool") Refuse(Reason::kUnsupportedOp, "static mode");
  recording_ = std::make_unique<Recording>(*heap_, grad_enabled);
  if (IntOf(*heap_, has_strides) == 0) recording_->builder.CopyViews();
  if (misjudgements_ < 2) recording_->builder.LetLearnSizes();
  if (IntOf(*heap_, Present(ItemAt(*heap_, modes, 2))) != 0) amp();
  return *recording_;
}

const sir::Amp& Tensors::amp() {
  Recording& recording = Begin();
  if (!std::exchange(recording.knows_amp, true)) {
    const std::optional<Constant> state =
        ToConstant(*heap_, Query(*heap_, helpers::leaves::kAmpState, {}));
    const absl::StatusOr<sir::Amp> amp = sir::Amp::FromConstant(state.value_or(Constant()));
    if (!amp.ok()) RefuseLeaf("mixed precision", amp.status());
    recording.builder.AssumeAmp(*amp);
  }
  return recording.builder.amp();
}

void Tensors::SetAmp(sir::Amp amp) {
  Begin().builder.SetAmp(std::move(amp));
  recording_->known_data.clear();
}

uint32_t Tensors::GraphValueOf(Value value) {
  Recording& recording = Begin();
  value = heap_->Open(value);
  auto* tensor = heap_->As<Tensor>(value);
  if (tensor == nullptr) Refuse(Reason::kRaises, DescribeType(*heap_, value) + " is no tensor");
  if (tensor->original != nullptr) {
    if (heap_->As<Tensor>(tensor->original)->is_released)
      Refuse(Reason::kUnsupportedOp, "a gradient that was cleared");
    tensor->value = GraphValueOf(tensor->original);
    recording.named_gradients.try_emplace(*tensor->value, value);
  }
  if (!tensor->value) {
    tensor->value = recording.sizes.AddTensorInput(value);
    recording.objects[*tensor->value] = value;
  }
  return *tensor->value;
}

// Converts a NumPy array or scalar to what the graph can hold, as Paddle's binding would.
Value Tensors::AsOperand(const std::string& callee, const Values& arguments, Value value) {
  const std::string& type = heap_->TypeNameOf(value);
  const bool is_method = callee.starts_with("Tensor.");
  if (type == "numpy.ndarray") {
    if (!is_method) return Present(ComputeCall(*heap_, "numpy.ndarray.tolist", {value}));
    const Value dtype = Present(ComputeCall(*heap_, helpers::formulas::kDtypeName, {value}));
    return FromArray(value, heap_->Named("dtype." + TextOf(*heap_, dtype)),
                     PlaceOf(*heap_, MetaOf(arguments.at(0))), heap_->Bool(true));
  }
  // A Python float promotes a tensor of ints, and a NumPy float32 or float16 does not.
  const bool is_narrow = type == "numpy.float32" || type == "numpy.float16";
  const bool is_taken =
      is_narrow || type == "numpy.float64" || type == "numpy.int32" || type == "numpy.int64";
  if ((IsNumpyScalar(type) && !is_taken) ||
      (is_narrow && is_method && !sir::IsFloat(MetaOf(arguments.at(0)).dtype))) {
    Refuse(Reason::kUnsupportedOp, type + " as an operand");
  }
  return Unwrapped(*heap_, value);
}

sir::Argument Tensors::ToArgument(const std::string& callee, const Values& arguments, Value value,
                                  int& depth) {
  const Nesting nesting(depth, 16);
  const auto convert = [&](Value part) { return ToArgument(callee, arguments, part, depth); };
  value = AsOperand(callee, arguments, value);
  if (const auto* learned = heap_->As<LearnedInt>(value)) return sir::Argument::Of(learned->size);
  if (const Symbol* symbol = heap_->As<Symbol>(value)) {
    if (symbol->hint.Is<int64_t>()) return sir::Argument::Of(recording_->sizes.SizeOf(value));
    if (symbol->hint.Is<double>()) return sir::Argument::Value(recording_->sizes.InputFor(value));
  }
  if (heap_->As<Tensor>(value) != nullptr) return sir::Argument::Value(GraphValueOf(value));
  if (const Constant* constant = heap_->ConstantOf(value)) return sir::Argument::Of(*constant);
  if (const Sequence* sequence = heap_->As<Sequence>(value); sequence && !sequence->is_deque) {
    std::vector<sir::Argument> items;
    heap_->Spend(std::ssize(ItemsOf(*heap_, value)));
    for (const Value item : ItemsOf(*heap_, value)) items.push_back(convert(item));
    return sequence->is_mutable ? sir::Argument::List(std::move(items))
                                : sir::Argument::Tuple(std::move(items));
  }
  if (heap_->TypeNameOf(value) != "slice")
    Refuse(Reason::kUnsupportedOp, DescribeType(*heap_, value) + " as an operand");
  sir::Argument start = convert(heap_->GetField(value, "slice.start"));
  sir::Argument stop = convert(heap_->GetField(value, "slice.stop"));
  return sir::Argument::Slice(std::move(start), std::move(stop),
                              convert(heap_->GetField(value, "slice.step")));
}

Value Tensors::FromArgument(const sir::Argument& argument) {
  if (argument.is_value()) {
    const auto& named = recording_->named_gradients;
    if (const auto gradient = named.find(argument.value); gradient != named.end())
      return gradient->second;
    Value& object = recording_->objects[argument.value];
    if (object == nullptr) object = heap_->New(heap_->Named("Tensor"), Tensor{argument.value});
    return object;
  }
  if (argument.kind == sir::Argument::Kind::kSize) return recording_->sizes.ValueOf(argument.size);
  if (!argument.is_sequence()) return heap_->Make(argument.constant);
  Values items;
  for (const sir::Argument& item : argument.items) {
    // The graph leaves out workspaces, so a program that uses one must make the call itself.
    items.push_back(item.is_none() ? heap_->New(heap_->Named("Tensor"), Unknowable{})
                                   : FromArgument(item));
  }
  return argument.kind == sir::Argument::Kind::kList ? heap_->List(std::move(items))
                                                     : heap_->Tuple(std::move(items));
}

// Where tensors give sizes, it has the guards read those that they can, and leaves the rest to be
// learned.
absl::StatusOr<sir::Argument> Tensors::Record(sir::Op call) {
  Recording& recording = *recording_;
  while (true) {
    std::vector<sir::ValueId> lacking;
    absl::StatusOr<sir::Argument> result = recording.builder.Call(call, &lacking);
    if (result.status().code() != sir::kLacksElements) return result;
    bool has_revealed = false;
    for (const sir::ValueId tensor : lacking) {
      const std::optional<sir::ValueId> copy =
          Revealed(*heap_, recording.builder, recording.sizes, recording.objects, tensor);
      if (!copy) continue;
      for (sir::Argument& argument : call.arguments) Replace(argument, tensor, *copy);
      has_revealed = true;
    }
    if (!has_revealed) return recording.builder.Call(std::move(call));
  }
}

Value Tensors::CallLeaf(const std::string& callee, const Values& arguments,
                        const std::vector<std::string>& keywords) {
  heap_->Spend(kTicksPerOp);
  sir::Builder& builder = Begin().builder;
  recording_->named_gradients.clear();
  std::vector<sir::Argument> converted;
  int depth = 0;
  for (Value argument : arguments) {
    // Only the CPU's kernels leave a workspace that has no memory as it is.
    if (ops::PaddleOps().IsWorkspace(callee, converted.size()) &&
        IsUninitialized(*heap_, argument) && MetaOf(arguments.at(0)).place == "cpu") {
      argument = CallLeaf("ops.empty", {heap_->List({heap_->Int(0)}), heap_->Named("dtype.uint8"),
                                        PlaceOf(*heap_, MetaOf(arguments.at(0)))});
    }
    converted.push_back(ToArgument(callee, arguments, argument, depth));
  }
  recording_->known_data.clear();
  const size_t op_count = builder.op_count();
  const absl::StatusOr<sir::Argument> result = Record({callee, converted, keywords});
  recording_->sizes.GuardAssumptions();
  if (!result.ok()) {
    // The error may be due to a float's present value, so specialize on it: other values get their
    // own variant, and need not break.
    for (const sir::Argument& argument : converted) {
      if (argument.is_value() && !builder.is_tensor(argument.value) &&
          result.status().code() == sir::kWouldRaise) {
        heap_->ConstantOf(recording_->sizes.SymbolOf(argument.value));
      }
    }
    RefuseLeaf(callee, result.status());
  }
  if (builder.op_count() > op_count && builder.ops().back().reshapes_input &&
      IntOf(*heap_, Query(*heap_, helpers::native::kOwnsItsShape, {arguments[0]})) == 0) {
    Refuse(Reason::kUnsupportedOp,
           callee + ": a new shape for a tensor that another object shares");
  }
  return FromArgument(*result);
}

const sir::TensorMeta& Tensors::MetaOf(Value tensor) {
  if (heap_->As<Tensor>(tensor) == nullptr) Refuse(Reason::kRaises, "not a tensor");
  const sir::ValueId value = GraphValueOf(tensor);
  return recording_->builder.meta(value);
}

Value Tensors::TypeOfShapes() {
  if (type_of_shapes_ == nullptr)
    type_of_shapes_ = Fold(*heap_, helpers::queries::kTypeOfShapes, {});
  return type_of_shapes_;
}

Values Tensors::LeavesOf(Value root) {
  const sir::ValueId value = GraphValueOf(root);
  heap_->Spend(std::ssize(recording_->builder.ops()));
  const absl::StatusOr<ops::Tape> tape = ops::TapeOf(recording_->builder, value);
  if (!tape.ok()) RefuseLeaf("backward", tape.status());
  Values leaves;
  for (const sir::ValueId leaf : tape->leaves) leaves.push_back(recording_->objects.at(leaf));
  return leaves;
}

Values Tensors::InputsBehind(const Values& roots) {
  std::vector<sir::ValueId> values;
  for (const Value root : roots) values.push_back(GraphValueOf(root));
  heap_->Spend(std::ssize(Begin().builder.ops()));
  Values inputs;
  for (const sir::ValueId input : ops::InputsBehind(recording_->builder, values))
    inputs.push_back(recording_->objects.at(input));
  return inputs;
}

bool Tensors::IsOwnLeaf(Value tensor) {
  const sir::ValueId value = GraphValueOf(tensor);
  return heap_->As<Tensor>(tensor)->original == nullptr && recording_->builder.IsOwnLeaf(value);
}

bool Tensors::IsGradEnabled() { return Begin().builder.grad_enabled(); }

size_t Tensors::op_count() const { return recording_ ? recording_->builder.op_count() : 0; }

const sir::Builder* Tensors::builder() const { return recording_ ? &recording_->builder : nullptr; }

std::optional<sir::Graph> Tensors::Finish(const Values& outputs,
                                          std::vector<uint32_t>& input_nodes) {
  if (!recording_) return std::nullopt;
  for (const sir::ValueId scalar : recording_->builder.specialized()) {
    heap_->ConstantOf(recording_->sizes.SymbolOf(scalar));
  }
  if (op_count() == 0) return std::nullopt;
  gradients_.GuardAliasing();
  // The builder assumes that its inputs are distinct tensors. That matters once an op changes one
  // in place, and noting the write makes GuardAliasing check it.
  for (const sir::Op& op : recording_->builder.ops()) {
    for (const sir::Result& result : op.results) {
      if (!result.is_new) heap_->NoteWrite(recording_->objects[result.value]);
    }
  }
  std::vector<sir::ValueId> output_values;
  for (const Value output : outputs) {
    const auto* learned = heap_->As<LearnedInt>(output);
    output_values.push_back(learned != nullptr ? learned->size.symbol() : GraphValueOf(output));
  }
  ops::ReplaceByProducts(recording_->builder, output_values);
  absl::StatusOr<sir::Builder::Finished> finished = recording_->builder.Finish(output_values);
  if (!finished.ok()) RefuseLeaf("the graph", finished.status());
  recording_->sizes.GuardAssumptions();
  if (finished->graph.ops.empty() && outputs.empty()) return std::nullopt;
  for (const sir::ValueId input : finished->inputs) {
    const bool is_tensor = recording_->builder.is_tensor(input);
    input_nodes.push_back(
        (is_tensor ? recording_->objects[input] : recording_->sizes.SymbolOf(input))->source->node);
  }
  return std::move(finished->graph);
}

bool Tensors::IsSizeNode(uint32_t node) const {
  return recording_ && recording_->sizes.IsSizeNode(node);
}

}  // namespace sotd::simulator
