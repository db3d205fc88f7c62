#include "translator/simulator/natives/summaries.h"

#include <algorithm>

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

  Value operator[](std::string_view parameter) const {
    const std::vector<bytecode::Slot>& slots = frame.decoded->slots;
    return frame.slots.at(std::ranges::find(slots, parameter, &bytecode::Slot::name) -
                          slots.begin());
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
  return ItemsOf(call.m, call["args"]).empty() ? OnlyElement(call.m, call["self"]) : nullptr;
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
  const Value device = call["device"];
  const std::string place = m.tensors().MetaOf(tensor).place;
  const bool stays = m.IsNone(device) || sir::PlaceNamed(m.NameOf(device)) == place ||
                     (m.TypeNameOf(device) == "str" && TextOf(m, device) == place);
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
    Refuse(Reason::kNativeCall, "logging of more than numbers and strings");
  }
  const Value settings = Query(m, helpers::queries::kLogSettings, {call["self"]});
  if (m.IsNone(settings))
    Refuse(Reason::kNativeCall, "logging through a filter or a handler of the user's");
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
    {"recompute", Recompute},
    {"in_profiler_mode", InProfilerMode},
    {"isEnabledFor", IsLogged},
    {"_log", Log},
};

constexpr std::string_view kFingerprints[] = {
#include "translator/simulator/natives/fingerprints.inc"
};

}  // namespace

Value Summarize(Machine& m, const Frame& frame) {
  const auto* summary = std::ranges::find(kSummaries, frame.decoded->name, &Summary::function);
  if (summary == std::end(kSummaries)) return nullptr;
  std::string& fingerprint = m.As<Code>(frame.code)->fingerprint;
  if (fingerprint.empty()) fingerprint = FingerprintOf(*frame.decoded).value_or("");
  return IsOneOf(fingerprint, kFingerprints) ? summary->model({m, frame}) : nullptr;
}

}  // namespace sotd::simulator
