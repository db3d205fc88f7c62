// Output that can wait until the graph has run, and the requests of `psdb`.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// Refuses a `print` that may raise. The script would raise too late, after the ops and writes that
// follow the call.
void RequirePrintable(Machine& m, Value file, const Values& parts) {
  const Value encoding = Query(m, helpers::queries::kWritableEncoding, {file});
  if (m.IsNone(encoding)) Refuse(Reason::kRaises, "print to a stream that takes no text");
  for (const Value part : parts) {
    if (m.TypeNameOf(part) != "str") continue;
    if (m.As<Symbol>(part) == nullptr && std::ranges::all_of(TextOf(m, part), absl::ascii_isascii))
      continue;
    if (!Truth(m, Fold(m, helpers::queries::kCanEncode, {part, encoding})))
      Refuse(Reason::kRaises, "print of text that the stream cannot encode");
  }
}

Value Print(Machine& m, const Arguments& a) {
  Value file = a.Keyword("file");
  if (file == nullptr || m.IsNone(file)) {
    file = GetAttribute(m, Query(m, helpers::queries::kLoadedModule, {m.Text("sys")}), "stdout");
  }
  // What a `write` in Python does could matter to the code that follows.
  const Value write = Lookup(m, m.TypeOf(file), "write");
  if (write == nullptr || m.TypeNameOf(write) != "method_descriptor") {
    Refuse(Reason::kNativeOutput, "print to a stream that is written in Python");
  }
  if (std::ranges::any_of(m.frames(), &Frame::handler)) {
    Refuse(Reason::kNativeOutput, "print inside `try` or `with`, which must see its errors");
  }
  DeferredCall effect = {"print"};
  for (const Value argument : a.From(0)) effect.arguments.push_back(Str(m, argument));
  for (const std::string& keyword : a.keywords) {
    if (keyword == "file") continue;
    const Value option = a.Keyword(keyword);
    if (keyword != "flush" && !m.IsNone(option)) TextOf(m, option);
    effect.arguments.push_back(keyword == "flush" ? m.Bool(Truth(m, option)) : option);
    effect.keywords.push_back(keyword);
  }
  RequirePrintable(m, file, effect.arguments);
  effect.arguments.push_back(file);
  effect.keywords.emplace_back("file");
  m.effects().push_back(std::move(effect));
  return m.None();
}

Value Warn(Machine& m, const Arguments& a) {
  const Value level = a.Optional(2, "stacklevel");
  const int64_t depth = level == nullptr ? 1 : std::max<int64_t>(1, IntOf(m, level));
  Value category = a.Optional(1, "category");
  if (category == nullptr || m.IsNone(category)) category = m.Named("UserWarning");
  if (depth > std::ssize(m.frames()) || m.TypeNameOf(a[0]) != "str" ||
      Truth(m, Query(m, helpers::queries::kWarningMayRaise, {category}))) {
    Refuse(Reason::kNativeOutput, "warnings.warn");
  }
  if (const Value log = Query(m, helpers::queries::kWarningLog, {}); !m.IsNone(log)) {
    Sequence* recorded = m.As<Sequence>(log);
    if (recorded != nullptr && !recorded->unknown_since) recorded->unknown_since = m.safepoint();
    m.NoteWrite(log);
  }
  const Frame& frame = **(m.frames().end() - depth);
  const int line = frame.instruction().position.value_or(bytecode::Position{}).line;
  m.effects().push_back({helpers::scripts::kWarn,
                         {a[0], category, frame.code, m.Int(line),
                          m.GetField(frame.function, "function.__globals__")}});
  return m.None();
}

// A function of sotd's `psdb`, and the one of that name in Paddle's.
std::string InEitherPsdb(const std::string& ours) {
  return absl::StrCat(ours, " paddle.jit.sot.psdb", ours.substr(ours.rfind('.')));
}

}  // namespace

void AddEffectNatives(Natives& n) {
  n.Add("print", {0, kMany, {"sep", "end", "file", "flush"}}, Print);
  n.Add("_warnings.warn", {1, 3, {"category", "stacklevel"}}, Warn);
  n.Add("breakpoint " + InEitherPsdb(helpers::psdb::kBreakpoint), {0, kMany, {"*"}},
        [](Machine&, const Arguments&) -> Value { Refuse(Reason::kDebugger); });
  n.Add(InEitherPsdb(helpers::psdb::kBreakgraph), {0, 0},
        [](Machine&, const Arguments&) -> Value { Refuse(Reason::kRequestedBreak); });
  n.Add(InEitherPsdb(helpers::psdb::kFallback), {0, 1, {"recursive"}},
        [](Machine&, const Arguments&) -> Value { Refuse(Reason::kRequestedFallback); });
  n.Add(InEitherPsdb(helpers::psdb::kInSot), {0, 0},
        [](Machine& m, const Arguments&) { return m.Bool(true); });
}

}  // namespace sotd::simulator
