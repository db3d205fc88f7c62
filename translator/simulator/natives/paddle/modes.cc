// Paddle's native state. The graph sets the modes that the tracer holds: gradients and mixed
// precision. The script sets what no op depends on.

#include <algorithm>
#include <array>

#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/table.h"
#include "translator/sir/amp.h"

namespace sotd::simulator {
namespace {

// In the order of their values.
constexpr auto kAmpLevels = std::to_array<std::string_view>(
    {"AmpLevel.O0", "AmpLevel.O1", "AmpLevel.O2", "AmpLevel.O3", "AmpLevel.OD"});

bool FlagOf(Machine& m, Value flag) {
  if (m.TypeNameOf(flag) != "bool") Refuse(Reason::kNativeArguments, "a mode that is no bool");
  return IntOf(m, flag) != 0;
}

Value SetOfNames(Machine& m, const std::vector<std::string>& names) {
  const Value set = m.Set();
  for (const std::string& name : names) Insert(m, set, m.Text(name), m.Bool(true));
  return set;
}

std::vector<std::string> NamesIn(Machine& m, Value set) {
  if (m.TypeNameOf(set) != "set") Refuse(Reason::kNativeArguments, "a list of ops that is no set");
  std::vector<std::string> names;
  for (const Value name : CollectInAnyOrder(m, set)) names.push_back(TextOf(m, name));
  std::ranges::sort(names);
  return names;
}

void AddMixedPrecision(Natives& n) {
  const auto getter = [&](const std::string& name, auto get) {
    n.Add("core.Tracer." + name, {1, 1},
          [get](Machine& m, const Arguments&) { return get(m, m.tensors().amp()); });
  };
  const auto setter = [&](const std::string& name, size_t count, auto set) {
    n.Add("core.Tracer." + name, {count, count}, [set](Machine& m, const Arguments& a) {
      sir::Amp amp = m.tensors().amp();
      set(m, a, amp);
      m.tensors().SetAmp(std::move(amp));
      return m.None();
    });
  };
  getter("_amp_level.__get__",
         [](Machine& m, const sir::Amp& amp) { return m.Named(kAmpLevels.at(amp.level)); });
  setter("_amp_level.__set__", 2, [](Machine& m, const Arguments& a, sir::Amp& amp) {
    amp.level = std::ranges::find(kAmpLevels, m.NameOf(a[1])) - kAmpLevels.begin();
    if (amp.level == std::ssize(kAmpLevels)) Refuse(Reason::kRaises, "no level of mixed precision");
  });
  getter("_amp_dtype.__get__", [](Machine& m, const sir::Amp& amp) { return m.Text(amp.dtype); });
  setter("_amp_dtype.__set__", 2, [](Machine& m, const Arguments& a, sir::Amp& amp) {
    const std::string& dtype = TextOf(m, a[1]);
    amp.dtype = dtype == "float16" || dtype == "bfloat16" ? dtype : "float32";
  });
  getter("_use_promote.__get__",
         [](Machine& m, const sir::Amp& amp) { return m.Bool(amp.promotes); });
  setter("_use_promote.__set__", 2,
         [](Machine& m, const Arguments& a, sir::Amp& amp) { amp.promotes = FlagOf(m, a[1]); });
  getter("_get_amp_op_list", [](Machine& m, const sir::Amp& amp) {
    return m.Tuple({SetOfNames(m, amp.allowed), SetOfNames(m, amp.blocked)});
  });
  setter("_set_amp_op_list", 3, [](Machine& m, const Arguments& a, sir::Amp& amp) {
    amp.allowed = NamesIn(m, a[1]);
    amp.blocked = NamesIn(m, a[2]);
  });
}

// Where static mode would put its next op. `program_guard` saves and restores that in eager mode
// too.
void AddInsertionPoint(Natives& n) {
  static constexpr const char* kSetter = "core.pir.set_insertion_point";
  static constexpr const char* kGetter = "core.pir.get_current_insertion_point";
  const auto has_moved = [](Machine& m) {
    return std::ranges::count(m.effects(), kSetter, &DeferredCall::callee) > 0;
  };
  n.Add(kGetter, {0, 0}, [=](Machine& m, const Arguments&) {
    if (has_moved(m)) Refuse(Reason::kNativeCall, kGetter);
    return Query(m, kGetter, {});
  });
  n.Add(kSetter, {1, 1}, [=](Machine& m, const Arguments& a) {
    if (!has_moved(m) && a[0] == Query(m, kGetter, {})) return m.None();
    if (m.TypeNameOf(a[0]) != "core.pir.InsertionPoint") Refuse(Reason::kNativeCall, kSetter);
    m.effects().push_back({kSetter, a.values});
    return m.None();
  });
}

}  // namespace

void AddModeNatives(Natives& n) {
  AddMixedPrecision(n);
  AddInsertionPoint(n);
  // It only tells the GPU's allocator that a step is over.
  n.Add("core._set_warmup", {1, 1}, [](Machine& m, const Arguments& a) {
    m.effects().push_back({"core._set_warmup", {m.Bool(FlagOf(m, a[0]))}});
    return m.None();
  });
  const Model grad_mode = [](Machine& m, const Arguments&) {
    return m.Bool(m.tensors().IsGradEnabled());
  };
  n.Add("core._has_grad", {0, 0}, grad_mode);
  n.Add("core.Tracer._has_grad.__get__", {1, 1}, grad_mode);
  n.Add("core.Tracer._has_grad.__set__", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.tensors().CallLeaf("core._set_has_grad", {m.Bool(FlagOf(m, a[1]))});
  });
}

}  // namespace sotd::simulator
