#include "translator/simulator/natives/registry.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "translator/ops/op_set.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"

namespace sotd::simulator {
namespace {

bool Fits(const Signature& signature, const Arguments& arguments) {
  const auto admits = [&](const std::string& keyword) {
    return std::ranges::any_of(signature.keywords, [&](const std::string& allowed) {
      return allowed == keyword || allowed == "*";
    });
  };
  return arguments.size() >= signature.least && arguments.size() <= signature.most &&
         std::ranges::all_of(arguments.keywords, admits);
}

}  // namespace

void Natives::Add(const std::string& names, const Signature& signature, const Model& model) {
  for (const absl::string_view name : absl::StrSplit(names, ' ')) {
    natives_[name] = {signature, model};
  }
}

const Native* Natives::Find(const std::string& name) const {
  const auto found = natives_.find(name);
  return found == natives_.end() ? nullptr : &found->second;
}

const Native* FindNative(const std::string& name) {
  static const Natives* const natives = [] {
    auto* all = new Natives;
    for (const auto add :
         {AddObjectNatives,    AddDescriptorNatives, AddScalarNatives,    AddSequenceNatives,
          AddMappingNatives,   AddSetNatives,        AddDequeNatives,     AddRangeNatives,
          AddIteratorNatives,  AddItertoolsNatives,  AddReductionNatives, AddFunctionalNatives,
          AddExceptionNatives, AddEffectNatives,     AddPaddleNatives,    AddClassNatives,
          AddComputedNatives,  AddModeNatives,       AddGradientNatives,  AddSegmentNatives,
          AddRandomNatives}) {
      add(*all);
    }
    return all;
  }();
  return natives->Find(name);
}

Value CallNative(Machine& m, const std::string& name, const Arguments& arguments) {
  if (const Native* native = FindNative(name)) {
    if (!Fits(native->signature, arguments))
      Refuse(Reason::kNativeArguments, name + ", with these arguments");
    return native->model(m, arguments);
  }
  if (ops::PaddleOps().IsLeaf(name))
    return m.tensors().CallLeaf(name, arguments.values, arguments.keywords);
  if (IsComputedNative(name)) return CallComputable(m, name, arguments);
  if (name.starts_with("core.is_compiled_with_") || name == "core.is_bfloat16_supported") {
    return Query(m, name, arguments.values);
  }
  if (const Value result = CallPure(m, name, arguments)) return result;
  if (name == "numpy.__getattr__")
    Refuse(Reason::kImport, "a part of NumPy that loads on first use");
  Refuse(Reason::kNativeCall, name);
}

std::string_view OwnerOf(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? std::string_view() : name.substr(0, dot);
}

bool IsOneOf(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Value Allocate(Machine& m, const std::string& allocator, Value type, Storage storage) {
  if (!IsA(m, type, "type") || AllocatorOf(m, type) != allocator) {
    Refuse(Reason::kRaises, allocator + " of an unrelated class");
  }
  if (Lookup(m, type, "__del__") != nullptr) Refuse(Reason::kIdentity, "an object with `__del__`");
  return m.New(type, std::move(storage));
}

}  // namespace sotd::simulator
