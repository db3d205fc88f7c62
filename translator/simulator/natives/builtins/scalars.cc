// Numbers and strings. Most of their methods need no model: Fold lets Python compute them.

#include "translator/simulator/objects/scalars.h"

#include <algorithm>
#include <array>

#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

constexpr auto kPureOwners = std::to_array<std::string_view>(
    {"str", "bytes", "int", "bool", "float", "complex", "NoneType", "math", "cmath", "dtype",
     "VarType", "Place", "CPUPlace", "CUDAPlace", "XPUPlace", "CustomPlace", "AmpLevel"});
constexpr auto kPureFunctions =
    std::to_array<std::string_view>({"ascii", "bin", "chr", "divmod", "hex", "oct", "ord", "pow"});
constexpr auto kImpureMethods = std::to_array<std::string_view>(
    {"__hash__", "__new__", "__init__", "__setstate__", "__sizeof__", "set_place"});
// These decline an operand of a type that they do not know.
constexpr auto kOperators = std::to_array<std::string_view>(
    {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift",
     "rshift", "divmod", "eq", "ne", "lt", "le", "gt", "ge"});

bool IsOperator(std::string_view method) {
  if (method.size() < 6 || !method.starts_with("__")) return false;
  const std::string_view stem = method.substr(2, method.size() - 4);
  return IsOneOf(stem, kOperators) || (stem[0] == 'r' && IsOneOf(stem.substr(1), kOperators));
}

bool IsOfSubclass(Machine& m, Value value) {
  if (m.As<Wrapped>(value) != nullptr) return !IsNumpyScalar(m.TypeNameOf(value));
  return m.As<Constant>(value) != nullptr && m.Open(value)->type != nullptr;
}

// `int(x)` and `float(x)`.
Value ConvertNumber(Machine& m, const std::string& type, const Arguments& a) {
  if (type == "int" && a.values.size() == 1 && m.As<LearnedInt>(a[0]) != nullptr) return a[0];
  if (a.size() == 0 || m.IsScalar(a[0])) return Fold(m, type, a.values, a.keywords);
  if (m.tensors().HidesData(a[0])) {
    const Value reading =
        type == "float" && a.values.size() == 1 ? m.tensors().ReadLater(a[0]) : nullptr;
    if (reading == nullptr) Refuse(Reason::kTensorData, type + "() of a tensor");
    return reading;
  }
  const Value result = a.values.size() == 1 ? CallSpecial(m, a[0], "__" + type + "__") : nullptr;
  if (result == nullptr || m.TypeNameOf(result) != type) Refuse(Reason::kNativeCall, type);
  return result;
}

Value Join(Machine& m, const Arguments& a) {
  Values parts;
  for (const Value part : Collect(m, a[1])) {
    if (!IsA(m, part, "str")) Refuse(Reason::kRaises, "join() of what is no string");
    if (!parts.empty()) parts.push_back(a[0]);
    parts.push_back(part);
  }
  return Concatenate(m, parts);
}

}  // namespace

Value CallPure(Machine& m, const std::string& name, const Arguments& a) {
  const std::string_view owner = OwnerOf(name);
  const std::string_view method =
      std::string_view(name).substr(owner.empty() ? 0 : owner.size() + 1);
  const bool is_pure = owner.empty()
                           ? IsOneOf(name, kPureFunctions)
                           : IsOneOf(owner, kPureOwners) && !IsOneOf(method, kImpureMethods);
  if (!is_pure) return nullptr;
  const bool is_method = !owner.empty() && !owner.ends_with("math");
  const bool is_formatting = method == "__mod__" && (owner == "str" || owner == "bytes");
  const bool is_operator = is_method && IsOperator(method) && !is_formatting && a.size() == 2;
  if (is_operator && !m.IsScalar(a[1]) && !IsOfSubclass(m, a[1])) {
    const bool is_enum =
        owner == "dtype" || owner == "VarType" || owner == "AmpLevel" || owner.ends_with("Place");
    if (ConcatenatesOrRepeats(name)) return nullptr;  // It takes an `__index__`, or raises.
    if (!is_enum) return m.NotImplemented();
  }
  for (size_t i = is_method ? 1 : 0; i < a.values.size() && !is_operator; ++i) {
    if (IsOfSubclass(m, a.values[i])) return nullptr;  // Its own methods might be called.
  }
  // The method takes these for the numbers that they hold.
  Values values = a.values;
  for (size_t i = 0; i < values.size(); ++i) {
    if (IsOfSubclass(m, values[i]) || (is_method && i == 0)) values[i] = Unwrapped(m, values[i]);
  }
  if (is_operator && m.As<LearnedInt>(values[0]) != nullptr &&
      (method == "__eq__" || method == "__ne__")) {
    return Compare(m, method == "__eq__" ? Comparison::kEqual : Comparison::kNotEqual, values[0],
                   values[1]);
  }
  const auto is_compound = [&](Value value) {
    return m.Open(value)->type != nullptr && !IsOfSubclass(m, value) &&
           m.TypeNameOf(value) != "slice";
  };
  if (std::ranges::any_of(values, is_compound)) {
    if (const Value result = ComputeCall(m, name, values, a.keywords)) return result;
  }
  return Fold(m, name, values, a.keywords);
}

void AddScalarNatives(Natives& n) {
  n.Add("bool", {0, 1},
        [](Machine& m, const Arguments& a) { return m.Bool(a.size() == 1 && Truth(m, a[0])); });
  n.Add("str", {0, 1},
        [](Machine& m, const Arguments& a) { return a.size() == 0 ? m.Text("") : Str(m, a[0]); });
  for (const std::string type : {"int", "float"}) {
    n.Add(type, {0, 2, {"base"}},
          [type](Machine& m, const Arguments& a) { return ConvertNumber(m, type, a); });
  }
  for (const std::string type : {"int", "float", "str"}) {
    n.Add(type + ".__new__", {1, 2}, [type](Machine& m, const Arguments& a) {
      const Value value = Call(m, m.Named(type), a.DroppingFirst());
      if (m.NameOf(a[0]) == type) return value;
      if (type == "int" && (m.As<Symbol>(value) != nullptr || m.As<LearnedInt>(value) != nullptr))
        return Allocate(m, "int.__new__", a[0], Wrapped{value});
      return Allocate(m, type + ".__new__", a[0], *m.ConstantOf(value));
    });
    n.Add(type + ".__format__", {2, 2}, [type](Machine& m, const Arguments& a) {
      return Truth(m, a[1]) ? Fold(m, type + ".__format__", a.values) : Str(m, a[0]);
    });
  }
  n.Add("repr", {1, 1}, [](Machine& m, const Arguments& a) { return Repr(m, a[0]); });
  n.Add("format", {1, 2}, [](Machine& m, const Arguments& a) {
    return Format(m, a[0], a.size() == 2 ? a[1] : m.Text(""));
  });
  n.Add("len", {1, 1}, [](Machine& m, const Arguments& a) { return Length(m, a[0]); });
  for (const std::string name : {"abs", "round"}) {
    n.Add(name, {1, name == "abs" ? 1U : 2U}, [name](Machine& m, const Arguments& a) {
      if (m.IsScalar(a[0])) return Fold(m, name, a.values);
      return Present(CallSpecial(m, a[0], "__" + name + "__", a.From(1)));
    });
  }
  n.Add("str.join", {2, 2}, Join);
  n.Add("str.__iter__", {1, 1}, [](Machine& m, const Arguments& a) {
    return GetIterator(m, Fold(m, "tuple", {m.Text(TextOf(m, a[0]))}));
  });
}

}  // namespace sotd::simulator
