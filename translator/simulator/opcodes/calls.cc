// Calls, new functions and imports.

#include "translator/simulator/protocols/calls.h"

#include "base/helpers.h"
#include "translator/simulator/natives/summaries.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// (callable -- result)
void FinishCall(const Execution& x, Arguments arguments) {
  Value callee = x.Peek();
  if (x.instruction.two_call_slots && x.Peek(2) != nullptr) {
    if (callee != nullptr) arguments = arguments.Prepending(callee);
    callee = x.Peek(2);
  }
  x.Drop(x.instruction.two_call_slots ? 2 : 1);
  x.Push(Call(x.m, callee, arguments, Tail::kYes));
}

// (callable iterable [mapping] -- result)
void CallStar(const Execution& x) {
  const Value mapping = x.arg() != 0 ? x.Peek() : nullptr;
  x.Drop(x.arg());
  const Value iterable = x.Pop();
  Arguments arguments = {x.m.TypeNameOf(iterable) == "tuple" ? ItemsOf(x.m, iterable)
                                                             : Collect(x.m, iterable)};
  if (mapping != nullptr) AddKeywords(x.m, arguments, mapping);
  FinishCall(x, std::move(arguments));
}

Value AnnotationsFrom(Machine& m, Value flat_pairs) {
  const Value annotations = m.Dict();
  const Values items = m.IsNone(flat_pairs) ? Values() : ItemsOf(m, flat_pairs);
  for (size_t i = 0; i + 1 < items.size(); i += 2) Insert(m, annotations, items[i], items[i + 1]);
  return annotations;
}

// ([defaults] [keyword_defaults] [annotations] [annotate] [closure] code -- function)
void MakeFunction(const Execution& x) {
  Machine& m = x.m;
  const auto part = [&](bytecode::FunctionPart bit) {
    return (x.arg() & bit) != 0 ? x.Pop() : m.None();
  };
  const Value code = x.Pop();
  const Value closure = part(bytecode::kClosure);
  const Value annotate = part(bytecode::kAnnotate);
  const Value annotations = AnnotationsFrom(m, part(bytecode::kAnnotations));
  const Value keyword_defaults = part(bytecode::kKeywordDefaults);
  const Value defaults = part(bytecode::kDefaults);

  const bytecode::Function& decoded = *m.CodeOf(code).function;
  const Value globals = m.GetField(x.frame.function, "function.__globals__");
  const Value module = Find(m, globals, m.Text("__name__"));
  const Value function = m.Record(
      "function", {{"__code__", code},
                   {"__globals__", globals},
                   {"__builtins__", m.GetField(x.frame.function, "function.__builtins__")},
                   {"__closure__", closure},
                   {"__defaults__", defaults},
                   {"__kwdefaults__", keyword_defaults},
                   {"__name__", m.Text(decoded.name)},
                   {"__qualname__", x.instruction.second < 0
                                        ? m.Text(decoded.qualified_name)
                                        : m.ConstantOfCode(x.frame.code, x.instruction.second)},
                   {"__module__", module == nullptr ? m.None() : module},
                   {m.IsNone(annotate) ? "__annotations__" : "__annotate__",
                    m.IsNone(annotate) ? annotations : annotate}});
  // These follow from the code, so no script needs to set them.
  const auto imply = [&](const char* field, Value value) {
    function->fields.push_back({m.Named(field), value, value});
  };
  imply("function.__doc__", decoded.HasDocstring() ? m.ConstantOfCode(code, 0) : m.None());
  imply("function.__type_params__", m.Tuple({}));
  if (m.IsNone(annotate)) imply("function.__annotate__", annotate);
  x.Push(function);
}

// A module that is not loaded is left to the interpreter, unless the guards can tell that it does
// not exist. Then the ImportError is simulated, so `try: import x` costs no break.
[[noreturn]] void FailImport(Machine& m, Value name, std::string_view error) {
  if (Truth(m, Query(m, helpers::queries::kIsMissingModule, {name}))) Raise(m, error);
  LeaveIfInOptimizer(m);
  Refuse(Reason::kImport, TextOf(m, name));
}

Value LoadedModule(Machine& m, Value name) {
  const Value module = Query(m, helpers::queries::kLoadedModule, {name});
  if (m.IsNone(module)) FailImport(m, name, "ModuleNotFoundError");
  return module;
}

std::string AbsoluteName(const Execution& x, int64_t level) {
  if (level == 0) return x.name();
  const Value globals = x.m.GetField(x.frame.function, "function.__globals__");
  std::string package = TextOf(x.m, Present(Find(x.m, globals, x.m.Text("__package__"))));
  for (; level > 1; --level) {
    if (package.find('.') == std::string::npos) Refuse(Reason::kRaises, "a relative import");
    package.resize(package.rfind('.'));
  }
  return x.name().empty() ? package : package + "." + x.name();
}

// (level from_list -- module)
void Import(const Execution& x) {
  Machine& m = x.m;
  const Value names = x.Pop();
  const std::string name = AbsoluteName(x, IntOf(m, x.Pop()));
  const Value builtins = m.GetField(x.frame.function, "function.__builtins__");
  if (m.NameOf(Present(Find(m, builtins, m.Text("__import__")))) != "__import__") {
    Refuse(Reason::kImport, "`__import__` was replaced");
  }
  const Value module = LoadedModule(m, m.Text(name));
  if (m.IsNone(names)) return x.Push(LoadedModule(m, m.Text(name.substr(0, name.find('.')))));
  for (const Value member : ItemsOf(m, names)) {
    // A missing member may be a submodule, which this instruction would load.
    if (FindAttribute(m, module, TextOf(m, member)) == nullptr) {
      FailImport(m, m.Text(name + "." + TextOf(m, member)), "ImportError");
    }
  }
  x.Push(module);
}

}  // namespace

void AddCallOpcodes(Handlers& on) {
  on[Opcode::kCall] = [](const Execution& x) {
    FinishCall(x, {x.Pop(x.arg()), x.instruction.keywords});
  };
  on[Opcode::kCallStar] = CallStar;
  on[Opcode::kMakeFunction] = MakeFunction;
  on[Opcode::kImport] = Import;
  on[Opcode::kImportFrom] = [](const Execution& x) {
    x.Push(Present(FindAttribute(x.m, x.Peek(), x.name())));
  };
}

}  // namespace sotd::simulator
