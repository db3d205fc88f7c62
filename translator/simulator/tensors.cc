#include "translator/simulator/tensors.h"

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/sir/builder.h"

namespace sotd::simulator {
class WorkerInference : public sir::Inference {
 public:
  explicit WorkerInference(Knowledge& knowledge) : knowledge_(&knowledge) {}

  absl::StatusOr<std::string> Infer(const std::string& request) override {
    return knowledge_->Infer(request);
  }

 private:
  Knowledge* knowledge_;
};

namespace {

// An op is also planned, stored and compiled.
constexpr int64_t kStepsPerOp = 20;

[[noreturn]] void RefuseLeaf(const std::string& callee, const absl::Status& status) {
  const Reason reason = status.code() == sir::kWouldRaise      ? Reason::kRaises
                        : status.code() == sir::kDependsOnData ? Reason::kShapeFromData
                                                               : Reason::kUnsupportedOp;
  Refuse(reason, callee + ": " + std::string(status.message()));
}

}  // namespace

struct Tensors::Recording {
  Recording(Knowledge& knowledge, bool grad_enabled)
      : inference(knowledge), builder(grad_enabled, inference) {}

  WorkerInference inference;
  sir::Builder builder;
  absl::flat_hash_map<sir::ValueId, Value> objects;
  absl::flat_hash_map<Value, sir::ValueId> scalars;
};

Tensors::Tensors(Heap& heap) : heap_(&heap) {}
Tensors::~Tensors() = default;

Tensors::Recording& Tensors::Begin() {
  if (recording_) return *recording_;
  const Value modes = Query(*heap_, "sotd._runtime.paddle_modes", {});
  const bool grad_enabled = IntOf(*heap_, Present(ItemAt(*heap_, modes, 0))) != 0;
  if (IntOf(*heap_, Present(ItemAt(*heap_, modes, 1))) == 0) {
    Refuse(Reason::kUnsupportedOp, "static mode, mixed precision, or views without strides");
  }
  recording_ = std::make_unique<Recording>(heap_->facts().unguarded(), grad_enabled);
  return *recording_;
}

uint32_t Tensors::GraphValueOf(Value value) {
  Recording& recording = Begin();
  value = heap_->Open(value);
  if (const Symbol* symbol = heap_->As<Symbol>(value)) {
    const auto [entry, is_new] = recording.scalars.try_emplace(value);
    if (is_new) entry->second = recording.builder.AddScalarInput(symbol->hint);
    recording.objects[entry->second] = value;
    return entry->second;
  }
  auto* tensor = heap_->As<Tensor>(value);
  if (tensor == nullptr) Refuse(Reason::kRaises, DescribeType(*heap_, value) + " is no tensor");
  if (!tensor->value) {
    const std::optional<Fact> fact = heap_->facts().Follow(Read::kMeta, {*value->source});
    if (!fact) Refuse(Reason::kUnsupportedOp, "a tensor that is sparse, distributed or empty");
    absl::StatusOr<sir::TensorMeta> meta = sir::TensorMeta::FromConstant(heap_->facts().Pin(*fact));
    if (!meta.ok()) Refuse(Reason::kUnsupportedOp, std::string(meta.status().message()));
    tensor->value = recording.builder.AddTensorInput(*std::move(meta));
    recording.objects[*tensor->value] = value;
  }
  return *tensor->value;
}

sir::Argument Tensors::ToArgument(Value value, int& depth) {
  const Nesting nesting(depth, 16);
  const Symbol* symbol = heap_->As<Symbol>(value);
  const bool is_scalar_input =
      symbol != nullptr && (symbol->hint.Is<int64_t>() || symbol->hint.Is<double>());
  if (is_scalar_input || heap_->As<Tensor>(value) != nullptr) {
    return sir::Argument::Value(GraphValueOf(value));
  }
  const std::string& type = heap_->TypeNameOf(value);
  // Paddle treats a NumPy scalar unlike the float that it derives from.
  if (const Constant* constant = heap_->ConstantOf(value);
      constant && !type.starts_with("numpy.")) {
    return sir::Argument::Of(*constant);
  }
  if (const Sequence* sequence = heap_->As<Sequence>(value); sequence && !sequence->is_deque) {
    std::vector<sir::Argument> items;
    heap_->Spend(std::ssize(ItemsOf(*heap_, value)));
    for (const Value item : ItemsOf(*heap_, value)) items.push_back(ToArgument(item, depth));
    return sequence->is_mutable ? sir::Argument::List(std::move(items))
                                : sir::Argument::Tuple(std::move(items));
  }
  if (type != "slice")
    Refuse(Reason::kUnsupportedOp, DescribeType(*heap_, value) + " as an operand");
  sir::Argument start = ToArgument(heap_->GetField(value, "slice.start"), depth);
  sir::Argument stop = ToArgument(heap_->GetField(value, "slice.stop"), depth);
  sir::Argument step = ToArgument(heap_->GetField(value, "slice.step"), depth);
  return sir::Argument::Slice(std::move(start), std::move(stop), std::move(step));
}

Value Tensors::FromArgument(const sir::Argument& argument) {
  if (argument.is_value()) {
    Value& object = recording_->objects[argument.value];
    if (object == nullptr) object = heap_->New(heap_->Named("Tensor"), Tensor{argument.value});
    return object;
  }
  if (!argument.is_sequence()) return heap_->Make(argument.constant);
  Values items;
  for (const sir::Argument& item : argument.items) items.push_back(FromArgument(item));
  return argument.kind == sir::Argument::Kind::kList ? heap_->List(std::move(items))
                                                     : heap_->Tuple(std::move(items));
}

Value Tensors::CallLeaf(const std::string& callee, const Values& arguments,
                        const std::vector<std::string>& keywords) {
  heap_->Spend(kStepsPerOp);
  sir::Builder& builder = Begin().builder;
  std::vector<sir::Argument> converted;
  int depth = 0;
  for (const Value argument : arguments) converted.push_back(ToArgument(argument, depth));
  const absl::StatusOr<sir::Argument> result = builder.Call(callee, converted, keywords);
  if (!result.ok()) {
    // With another value of a symbol, the call might be fine.
    for (const sir::Argument& argument : converted) {
      argument.ForEachValue([&](sir::ValueId value) {
        if (result.status().code() == sir::kWouldRaise)
          heap_->ConstantOf(recording_->objects[value]);
      });
    }
    RefuseLeaf(callee, result.status());
  }

  return FromArgument(*result);
}

const sir::TensorMeta& Tensors::MetaOf(Value tensor) {
  if (heap_->As<Tensor>(tensor) == nullptr) Refuse(Reason::kRaises, "not a tensor");
  const sir::ValueId value = GraphValueOf(tensor);
  return recording_->builder.meta(value);
}

bool Tensors::IsGradEnabled() { return Begin().builder.grad_enabled(); }

size_t Tensors::op_count() const { return recording_ ? recording_->builder.op_count() : 0; }

std::optional<sir::Graph> Tensors::Finish(const Values& outputs,
                                          std::vector<uint32_t>& input_nodes) {
  if (!recording_) return std::nullopt;
  for (const sir::ValueId scalar : recording_->builder.pinned()) {
    heap_->ConstantOf(recording_->objects[scalar]);
  }
  if (op_count() == 0) return std::nullopt;
  // The builder takes its inputs for different objects, which shows once an op changes one.
  for (const sir::Op& op : recording_->builder.ops()) {
    for (const sir::Result& result : op.results) {
      if (!result.is_new) heap_->NoteWrite(recording_->objects[result.value]);
    }
  }
  std::vector<sir::ValueId> output_values;
  for (const Value output : outputs) output_values.push_back(GraphValueOf(output));
  absl::StatusOr<sir::Builder::Finished> finished = recording_->builder.Finish(output_values);
  if (!finished.ok()) RefuseLeaf("the graph", finished.status());
  for (const sir::ValueId input : finished->inputs) {
    input_nodes.push_back(recording_->objects[input]->source->node);
  }
  return std::move(finished->graph);
}

}  // namespace sotd::simulator
