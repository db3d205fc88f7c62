#include "translator/simulator/protocols/calls.h"

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/natives/summaries.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/generators.h"

namespace sotd::simulator {
namespace {

Value Inline(Machine& m, Value function, const Arguments& arguments, Tail tail) {
  Frame& frame = m.NewFrame(function, m.GetField(function, "function.__code__"));
  BindParameters(m, frame, arguments);
  if (m.interpreted_code().contains(m.CodeOf(frame.code).digest) && !m.frames().empty()) {
    Refuse(Reason::kRequestedBreak, frame.decoded->name + " is marked force_dynamic");
  }
  if (const Value result = Summarize(m, frame, tail)) return result;
  if (!frame.decoded->Suspends()) return m.Run(frame, tail);
  constexpr uint32_t kAwaitable =
      bytecode::kCoroutine | bytecode::kIterableCoroutine | bytecode::kAsyncGenerator;
  if ((frame.decoded->flags & kAwaitable) != 0) Refuse(Reason::kUnsupportedCode, "a coroutine");
  return NewGenerator(m, frame);
}

Value CallPartial(Machine& m, Value partial, const Arguments& arguments, Tail tail) {
  Arguments all = {ItemsOf(m, m.GetField(partial, "functools.partial.args"))};
  for (const Value argument : arguments.From(0)) all.values.push_back(argument);
  const Value keywords = m.Dict();
  for (const auto& [name, value] :
       EntriesOf(m, m.GetField(partial, "functools.partial.keywords"))) {
    Insert(m, keywords, name, value);
  }
  for (const std::string& name : arguments.keywords) {
    Insert(m, keywords, m.Text(name), arguments.Keyword(name));
  }
  AddKeywords(m, all, keywords);
  return Call(m, m.GetField(partial, "functools.partial.func"), all, tail);
}

}  // namespace

Value Arguments::operator[](size_t index) const {
  if (index >= size()) Refuse(Reason::kRaises, "too few arguments");
  return values[index];
}

Value Arguments::Keyword(std::string_view name) const {
  const auto found = std::ranges::find(keywords, name);
  return found == keywords.end() ? nullptr : values[size() + (found - keywords.begin())];
}

Value Arguments::Optional(size_t index, std::string_view name) const {
  if (index < size() && Keyword(name) != nullptr) Refuse(Reason::kRaises, "a repeated argument");
  return index < size() ? values[index] : Keyword(name);
}

Values Arguments::From(size_t index) const {
  return {values.begin() + static_cast<ptrdiff_t>(std::min(index, size())),
          values.end() - std::ssize(keywords)};
}

Arguments Arguments::Prepending(Value first) const {
  Arguments result = *this;
  result.values.insert(result.values.begin(), first);
  return result;
}

Arguments Arguments::DroppingFirst() const {
  if (size() == 0) Refuse(Reason::kRaises, "too few arguments");
  return {{values.begin() + 1, values.end()}, keywords};
}

Value Call(Machine& m, Value callee, const Arguments& arguments, Tail tail) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  callee = m.Open(callee);
  const std::string& name = m.NameOf(callee);
  const Value type = m.TypeOf(callee);
  if (!name.empty() && (FindNative(name) != nullptr || IsNumpyScalar(name) ||
                        !IsSubtype(m, type, m.Named("type")))) {
    const bool takes_self =
        m.NameOf(type) == "method_descriptor" || m.NameOf(type) == "wrapper_descriptor";
    if (takes_self && !IsA(m, arguments[0], OwnerOf(name)))
      Refuse(Reason::kRaises, name + " of another type");
    return CallNative(m, name, arguments);
  }
  if (m.NameOf(type) == "function") return Inline(m, callee, arguments, tail);
  if (IsBoundMethod(m, callee)) {
    return Call(m, m.GetField(callee, "method.__func__"),
                arguments.Prepending(m.GetField(callee, "method.__self__")), tail);
  }
  const Value slot = Lookup(m, type, "__call__");
  if (slot == nullptr) Raise(m, "TypeError");
  const std::string& slot_name = m.NameOf(slot);
  // These pass the callee's result on as it is.
  if (slot_name == "functools.partial.__call__") return CallPartial(m, callee, arguments, tail);
  if (slot_name == helpers::native::kDispatcherCall) {
    return Call(m, m.GetField(callee, helpers::native::kDispatcherFunction), arguments, tail);
  }
  if (slot_name == "builtin_function_or_method.__call__") {
    const Value method = Query(m, helpers::queries::kUnbound, {callee});
    if (m.IsNone(method)) Refuse(Reason::kNativeCall, "a method of a native object");
    return Call(m, method,
                arguments.Prepending(m.GetField(callee, "builtin_function_or_method.__self__")));
  }
  return CallBound(m, slot, callee, arguments, tail);
}

Value CallBound(Machine& m, Value descriptor, Value self, const Arguments& arguments, Tail tail) {
  if (BindsAsMethod(m, descriptor)) return Call(m, descriptor, arguments.Prepending(self), tail);
  return Call(m, Present(Bind(m, descriptor, self, m.TypeOf(self))), arguments, tail);
}

Value CallSpecial(Machine& m, Value self, std::string_view name, Values arguments, Tail tail) {
  const Value method = Lookup(m, m.TypeOf(self), name);
  return method == nullptr ? nullptr : CallBound(m, method, self, {std::move(arguments)}, tail);
}

Value Construct(Machine& m, Value type, const Arguments& arguments) {
  const Value allocator = Present(Bind(m, Present(Lookup(m, type, "__new__")), nullptr, type));
  const Value object = Call(m, allocator, arguments.Prepending(type));
  if (!IsSubtype(m, m.TypeOf(object), type)) return object;
  const Value initializer = Present(Lookup(m, m.TypeOf(object), "__init__"));
  if (!m.IsNone(CallBound(m, initializer, object, arguments))) {
    Refuse(Reason::kRaises, "__init__ returns a value");
  }
  return object;
}

void AddKeywords(Machine& m, Arguments& arguments, Value mapping) {
  for (const auto& [key, value] : PairsOfMapping(m, mapping)) {
    if (m.TypeNameOf(key) != "str") Refuse(Reason::kRaises, "a keyword that is no string");
    arguments.keywords.push_back(TextOf(m, key));
    arguments.values.push_back(value);
  }
}

}  // namespace sotd::simulator
