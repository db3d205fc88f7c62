#include "translator/simulator/natives/summaries.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/helpers.h"
#include "translator/bytecode/fingerprint.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/libraries.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/operators.h"
#include "translator/sir/meta.h"

namespace sotd::simulator {
namespace {

// A call that is being summarised.
struct Invocation {
  Machine& m;
  const Frame& frame;
  Tail tail;

  Value operator[](std::string_view parameter) const {
    const std::vector<bytecode::Slot>& slots = frame.decoded->slots;
    return frame.slots.at(std::ranges::find(slots, parameter, &bytecode::Slot::name) -
                          slots.begin());
  }
  // What the dict of `self` holds, or null.
  Value Member(const std::string& name) const {
    const Value members = m.DictOf((*this)["self"]);
    return members == nullptr ? nullptr : Find(m, members, m.Text(name));
  }
  Value Global(const std::string& name) const {
    return Present(Find(m, m.GetField(frame.function, "function.__globals__"), m.Text(name)));
  }
};

// The one element of a tensor whose contents sizes tell, or null.
Value OnlyElement(Machine& m, Value tensor) {
  const std::optional<Values> contents = m.tensors().ContentsOf(tensor);
  return contents && contents->size() == 1 ? contents->front() : nullptr;
}

Value TensorAsInt(const Invocation& call) {
  const Value element = OnlyElement(call.m, call["var"]);
  if (element == nullptr || call.m.tensors().MetaOf(call["var"]).rank() != 0) return nullptr;
  return call.m.TypeNameOf(element) == "int" ? element : Fold(call.m, "int", {element});
}

Value TensorAsBool(const Invocation& call) {
  Machine& m = call.m;
  const Value element = OnlyElement(m, call["self"]);
  return element == nullptr ? nullptr
                            : m.Bool(Truth(m, Compare(m, Comparison::kGreater, element, m.Int(0))));
}

Value TensorItem(const Invocation& call) {
  if (!ItemsOf(call.m, call["args"]).empty()) return nullptr;
  const Value element = OnlyElement(call.m, call["self"]);
  return element != nullptr ? element : call.m.tensors().ReadLater(call["self"]);
}

Value TensorAsList(const Invocation& call) {
  const std::optional<Values> contents = call.m.tensors().ContentsOf(call["x"]);
  return contents && call.m.tensors().MetaOf(call["x"]).rank() == 1 ? call.m.List(*contents)
                                                                    : nullptr;
}

// The dtype that NumPy finds for Python's numbers, and nested lists of them. Empty for other data.
std::string DTypeOfNumbers(Machine& m, Value data) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  const std::string& type = m.TypeNameOf(data);
  if (type == "bool") return "bool";
  if (type == "int" || type == "float") return type + "64";
  if (type != "list" && type != "tuple" && type != "core.Size") return "";
  std::string widest = ItemsOf(m, data).empty() ? "float64" : "bool";
  for (const Value item : ItemsOf(m, data)) {
    m.Spend(1);
    const std::string dtype = DTypeOfNumbers(m, item);
    if (dtype.empty()) return "";
    if (dtype == "float64" || widest == "bool") widest = dtype;
  }
  return widest;
}

Value ToTensor(const Invocation& call) {
  Machine& m = call.m;
  const Value data = call["data"];
  if (m.As<Tensor>(data) != nullptr || m.IsNone(call["place"]) || m.TypeNameOf(data) == "str")
    return nullptr;
  std::string dtype = DTypeOfNumbers(m, data);
  Value array = nullptr;
  bool keeps_dtype = false;
  if (dtype.empty()) {
    const bool is_sequence = m.As<Sequence>(data) != nullptr;
    keeps_dtype = !is_sequence || std::ranges::any_of(ItemsOf(m, data), [&](Value item) {
      return m.As<Tensor>(item) != nullptr;
    });
    if (!is_sequence && FormulaOf(m, data) == nullptr) return nullptr;
    array =
        m.TypeNameOf(data) == "numpy.ndarray" ? data : CallComputable(m, "numpy.array", {{data}});
    dtype = TextOf(m, CallComputable(m, helpers::formulas::kDtypeName, {{array}}));
    if (!sir::DTypeNamed(dtype) || dtype.starts_with("complex") || m.IsNone(data)) return nullptr;
  }
  if (Truth(m, call["dtype"])) {
    dtype = TextOf(m, Call(m, call.Global("convert_dtype"), {{call["dtype"]}}));
    if (dtype == "uint16") dtype = "bfloat16";
  } else if (!keeps_dtype && dtype.starts_with("float")) {
    dtype = TextOf(m, Call(m, GetAttribute(m, call.Global("paddle"), "get_default_dtype"), {}));
  } else if (!keeps_dtype && dtype == "int32") {
    dtype = "int64";
  }
  if (!sir::DTypeNamed(dtype)) return nullptr;
  const Values rest = {m.Named("dtype." + dtype), call["place"],
                       m.Bool(Truth(m, call["stop_gradient"]))};
  if (array != nullptr) return m.tensors().FromArray(array, rest[0], rest[1], rest[2]);
  return m.tensors().CallLeaf(helpers::leaves::kTensorOf, Arguments{rest}.Prepending(data).values);
}

// `Tensor.to`, which is a cast if the tensor stays on its device. The real one cannot be simulated,
// since it edits the warning filters.
Value MoveTensor(const Invocation& call) {
  Machine& m = call.m;
  const Value tensor = call["self"];
  Value device = call["device"];
  if (m.TypeNameOf(device) == "str") {
    device = m.As<Symbol>(device) != nullptr ? Fold(m, helpers::queries::kPlaceNamed, {device})
                                             : Query(m, helpers::queries::kPlaceNamed, {device});
  }
  const std::string place = m.tensors().MetaOf(tensor).place;
  const bool stays = m.IsNone(device) || sir::PlaceNamed(m.NameOf(device)) == place;
  if (!stays || Truth(m, call["copy_tensor"]) || m.TypeNameOf(call["blocking"]) != "bool")
    return nullptr;
  const Value dtype = call["dtype"];
  if (m.IsNone(dtype) ||
      !Truth(m, Compare(m, Comparison::kNotEqual, dtype, GetAttribute(m, tensor, "dtype"))))
    return tensor;
  const Value result = Call(m, GetAttribute(m, tensor, "cast"), {{dtype}, {"dtype"}});
  SetAttribute(m, result, "stop_gradient", GetAttribute(m, tensor, "stop_gradient"));
  return result;
}

// The real one hands the op two tensors without storage, which a graph cannot hold.
Value Accuracy(const Invocation& call) {
  Machine& m = call.m;
  Value label = call["label"];
  if (!m.IsNone(call["correct"]) || !m.IsNone(call["total"]) || m.As<Tensor>(label) == nullptr)
    return nullptr;
  const auto paddle = [&](const char* name) {
    return GetAttribute(m, call.Global("paddle"), name);
  };
  if (m.tensors().MetaOf(label).dtype == sir::DType::kInt32)
    label = Call(m, paddle("cast"), {{label, paddle("int64")}});
  Values operands = ItemsOf(m, Call(m, paddle("topk"), {{call["input"], call["k"]}, {"k"}}));
  operands.push_back(label);
  return ItemsOf(m, m.tensors().CallLeaf("ops.accuracy", operands)).at(0);
}

// The real one hands a loaded program to Paddle's executor. The worker spells that program as
// Python, which is simulated in its place. In inference that may break like any other code.
Value RunExported(const Invocation& call) {
  Machine& m = call.m;
  const Value layer = call["instance"];
  const Value program =
      Query(m, helpers::queries::kExportedProgram, {layer, call["program_holder"]});
  const Arguments arguments = {{layer, call["input"]}};
  const size_t depth = m.frames().size();
  try {
    const Value obstacle = m.TypeNameOf(program) == "str"
                               ? program
                               : CallSpecial(m, program, "obstacle", arguments.values);
    if (Truth(m, obstacle))
      Refuse(Reason::kUnsupportedOp, "an exported model that " + TextOf(m, obstacle));
    const bool infers = Truth(m, Present(Find(m, Present(m.DictOf(layer)), m.Text("_is_test"))));
    return Call(m, program, arguments, infers ? call.tail : Tail::kNo);
  } catch (Interrupt& interrupt) {
    // All loaded models run the same code. This reason keeps the guards that tell them apart.
    if (m.frames().size() == depth || !m.frames()[depth]->is_resumable)
      interrupt.reason = Reason::kUnsupportedOp;
    throw;
  }
}

// Only Paddle can run a block again during backward. The break hands it a captured one.
Value Recompute(const Invocation& /*call*/) { Refuse(Reason::kRecompute); }

// `Logger.isEnabledFor`. The real one cannot be simulated, since it takes a lock to fill a cache.
Value IsLogged(const Invocation& call) {
  Machine& m = call.m;
  const Value members = Present(m.DictOf(call["self"]));
  if (members->is_written || Find(m, members, m.Text("_cache")) == nullptr) return nullptr;
  return Query(m, helpers::queries::kIsLogged, {call["self"], call["level"]});
}

Value Log(const Invocation& call) {
  Machine& m = call.m;
  const Values arguments = ItemsOf(m, call["args"]);
  const auto caller = std::ranges::find_if(
      m.frames().rbegin(), m.frames().rend(),
      [&](const Frame* frame) { return LibraryFileOf(m, frame->code) != "logging/__init__.py"; });
  if (caller == m.frames().rend() || !m.IsScalar(call["msg"]) || Truth(m, call["exc_info"]) ||
      !m.IsNone(call["extra"]) || Truth(m, call["stack_info"]) ||
      IntOf(m, call["stacklevel"]) != 1 ||
      !std::ranges::all_of(arguments, [&](Value argument) { return m.IsScalar(argument); })) {
    Refuse(Reason::kNativeOutput, "logging of more than numbers and strings");
  }
  const Value settings = Query(m, helpers::queries::kLogSettings, {call["self"]});
  if (m.IsNone(settings))
    Refuse(Reason::kNativeOutput, "logging through a filter or a handler of the user's");
  for (const Value setting : ItemsOf(m, settings))
    m.read_by_effects().emplace_back(m.Open(setting), m.safepoint());
  const int line = (*caller)->instruction().position.value_or(bytecode::Position{}).line;
  m.effects().push_back(
      {helpers::scripts::kLog,
       {call["self"], call["level"], call["msg"], call["args"], (*caller)->code, m.Int(line)}});
  return m.None();
}

// Always false. Otherwise each Layer would open a profiler range, which is a break, and the profile
// would show other graphs than those that the job runs.
Value InProfilerMode(const Invocation& call) { return call.m.Bool(false); }

struct KnownCode {
  std::string_view fingerprint;
  std::string_view function;  // Its name, after that of its class if it shares the name.
};

constexpr KnownCode kKnownCode[] = {
#include "translator/simulator/natives/fingerprints.inc"
};

// The known function that the frame runs. Empty if there is none.
std::string_view Recognize(Machine& m, const Frame& frame) {
  static const auto& names = *[] {
    auto* all = new absl::flat_hash_set<std::string>;
    for (const KnownCode& code : kKnownCode)
      all->emplace(code.function.substr(code.function.rfind('.') + 1));
    return all;
  }();
  if (!names.contains(frame.decoded->name)) return {};
  std::string& fingerprint = m.As<Code>(frame.code)->fingerprint;
  if (fingerprint.empty()) fingerprint = FingerprintOf(*frame.decoded).value_or("");
  const auto* known = std::ranges::find(kKnownCode, fingerprint, &KnownCode::fingerprint);
  return known == std::end(kKnownCode) ? std::string_view() : known->function;
}

// An optimizer creates its state once, so a graph for that call would be compiled in vain. That
// does not hold of an optimizer that the call has made.
void LeaveIfFirstUse(Machine& m, Value optimizer) {
  if (m.TypeNameOf(optimizer) == "cell") optimizer = m.GetField(optimizer, "cell.cell_contents");
  if (m.Open(optimizer)->source) Refuse(Reason::kFirstUse);
}

void LeaveIfWithin(Machine& m, std::string_view method) {
  for (const Frame* frame : m.frames()) {
    if (Recognize(m, *frame) == method) LeaveIfFirstUse(m, Invocation{m, *frame}["self"]);
  }
}

Value CreateVariable(const Invocation& call) {
  LeaveIfWithin(call.m, "_add_accumulator");
  LeaveIfWithin(call.m, "_create_global_learning_rate");
  return nullptr;
}

Value CreateMasterWeight(const Invocation& call) {
  Machine& m = call.m;
  const Value weights = call.Member("_master_weights");
  if (weights != nullptr && m.TypeNameOf(weights) == "dict" &&
      m.As<Tensor>(call["param"]) != nullptr &&
      Find(m, weights, CallNative(m, "Tensor.name.__get__", {{call["param"]}})) == nullptr) {
    LeaveIfFirstUse(m, call["self"]);
  }
  return nullptr;
}

// Its loop is longer in each step, so each would need a translation.
Value MultiplyAllSteps(const Invocation& /*call*/) {
  Refuse(Reason::kUnsupportedCode, "a schedule that loops over all steps so far");
}

// Those below say which numbers change from step to step, so that no second translation is
// needed to find that out.

Value MarkSchedule(const Invocation& call) {
  for (const char* name : {"last_epoch", "last_lr", "T_cur", "T_i"}) {
    if (const Value number = call.Member(name)) call.m.ExpectToVary(number);
  }
  return nullptr;
}

// A rate that this call has computed from constants holds only for a phase of its schedule. As a
// symbol, it lets all phases share a graph.
Value CurrentRate(const Invocation& call) {
  Machine& m = call.m;
  MarkSchedule(call);
  const Value rate = call.Member("last_lr");
  if (rate == nullptr || m.TypeNameOf(rate) != "float" || m.As<Symbol>(rate) != nullptr)
    return nullptr;
  return m.NewSymbol(*m.Locate(rate));
}

Value MarkRate(const Invocation& call) {
  if (const Value rate = call.Member("_learning_rate")) call.m.ExpectToVary(rate);
  return nullptr;
}

Value MarkNewRate(const Invocation& call) {
  call.m.ExpectToVary(call["value"]);
  return MarkRate(call);
}

struct Summary {
  std::string_view function;
  Value (*model)(const Invocation&);
};

// tests/capture/summarized.py says where each function is.
constexpr Summary kSummaries[] = {
    {"_int_", TensorAsInt},
    {"_index_", TensorAsInt},
    {"__nonzero__", TensorAsBool},
    {"item", TensorItem},
    {"_to", MoveTensor},
    {"tolist", TensorAsList},
    {"_to_tensor_non_static", ToTensor},
    {"accuracy", Accuracy},
    {"_run_dygraph", RunExported},
    {"recompute", Recompute},
    {"in_profiler_mode", InProfilerMode},
    {"isEnabledFor", IsLogged},
    {"_log", Log},
    {"create_global_variable", CreateVariable},
    {"_create_master_weight", CreateMasterWeight},
    {"MultiplicativeDecay.get_lr", MultiplyAllSteps},
    {"LRScheduler.__call__", CurrentRate},
    {"LRScheduler.step", MarkSchedule},
    {"CosineAnnealingWarmRestarts.step", MarkSchedule},
    {"_create_global_learning_rate", MarkRate},
    {"Optimizer.get_lr", MarkRate},
    {"set_lr", MarkNewRate},
};

}  // namespace

void LeaveIfInOptimizer(Machine& m) { LeaveIfWithin(m, "_apply_optimize"); }

Value Summarize(Machine& m, const Frame& frame, Tail tail) {
  // It draws until a number fits, which would take a variant for each count. The worker runs the
  // real one, so its code need not be known.
  if (const std::string& name = frame.decoded->name;
      name == "_randbelow_with_getrandbits" && LibraryFileOf(m, frame.code) == "random.py") {
    const Invocation call = {m, frame, tail};
    return m.draws().Draw(m, call["self"], name, {call["n"]});
  }
  const std::string_view function = Recognize(m, frame);
  if (function.empty()) return nullptr;
  const auto* summary = std::ranges::find(kSummaries, function, &Summary::function);
  return summary == std::end(kSummaries) ? nullptr : summary->model({m, frame, tail});
}

}  // namespace sotd::simulator
