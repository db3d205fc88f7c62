// NumPy, regular expressions and `finfo`. The worker computes them; a few everyday cases on numbers
// are modelled here, which saves the round trip and keeps a size the symbol that it is.

#include <algorithm>
#include <array>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// These touch files, settings, addresses or uninitialised memory. Writes to arrays need no entry:
// the worker makes its operands read-only.
bool IsImpure(std::string_view member) {
  constexpr std::string_view kMembers =
      " empty empty_like load loadtxt genfromtxt fromfile fromregex save savez savez_compressed"
      " savetxt tofile dump info show_config show_runtime seterr geterr seterrcall geterrcall"
      " setbufsize getbufsize set_printoptions get_printoptions printoptions array2string array_str"
      " array_repr shares_memory may_share_memory setflags resize at __new__ __init__ __setstate__"
      " __setattr__ __delattr__ __hash__ base data ctypes flags __array_interface__"
      " __array_struct__ ";
  return kMembers.find(" " + std::string(member) + " ") != std::string_view::npos;
}

constexpr auto kPrinters = std::to_array<std::string_view>({"__str__", "__repr__", "__format__"});

constexpr auto kWritesToArray = std::to_array<std::string_view>(
    {"__setitem__", "fill", "sort", "__iadd__", "__isub__", "__imul__", "__itruediv__",
     "__ifloordiv__", "__imod__", "__ipow__", "__iand__", "__ior__", "__ixor__"});

bool IsSmallInt(Machine& m, Value value) {
  if (m.As<LearnedInt>(value) != nullptr) return true;
  return m.TypeNameOf(value) == "int" &&
         Truth(m, Compare(m, Comparison::kLess, Fold(m, "abs", {value}), m.Int(int64_t{1} << 53)));
}

Value NumpyBool(Machine& m, Value truth) {
  return m.New(Query(m, helpers::formulas::kNumpyBool, {}), Wrapped{truth});
}

// A tensor gives NumPy its data, which must then be known.
Value WithArraysForTensors(Machine& m, Value value) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  if (m.As<Tensor>(value) != nullptr) return Present(CallSpecial(m, value, "__array__"));
  const std::string& type = m.TypeNameOf(value);
  if (type != "list" && type != "tuple") return value;
  Values items = ItemsOf(m, value);
  m.Spend(std::ssize(items));
  for (Value& item : items) item = WithArraysForTensors(m, item);
  return type == "list" ? m.List(std::move(items)) : m.Tuple(std::move(items));
}

Value Product(Machine& m, const Arguments& a) {
  if (a.values.size() == 1 && m.As<Sequence>(a[0]) != nullptr && !ItemsOf(m, a[0]).empty() &&
      std::ranges::all_of(ItemsOf(m, a[0]), [&](Value item) { return IsSmallInt(m, item); })) {
    const Value product = CallNative(m, "math.prod", a);
    if (IsSmallInt(m, product)) return m.New(m.Named("numpy.int64"), Wrapped{product});
  }
  return CallComputable(m, "numpy.prod", a);
}

void AddScalarShortcuts(Natives& n, const std::string& type) {
  const bool is_real = type == "numpy.float64";
  const auto number_of = [](Machine& m, Value self) {
    if (m.As<Wrapped>(self) == nullptr)
      Refuse(Reason::kNativeArray, "a subclass of a NumPy scalar");
    return Unwrapped(m, self);
  };
  for (const std::string conversion : {"int", "float", "bool"}) {
    n.Add(type + ".__" + conversion + "__", {1, 1}, [=](Machine& m, const Arguments& a) {
      return CallNative(m, conversion, {{number_of(m, a[0])}});
    });
  }
  if (type.starts_with("numpy.bool")) return;
  if (!is_real)
    n.Add(type + ".__index__", {1, 1},
          [=](Machine& m, const Arguments& a) { return number_of(m, a[0]); });
  for (int i = 0; i <= static_cast<int>(Comparison::kGreaterEqual); ++i) {
    const auto op = static_cast<Comparison>(i);
    const std::string name = type + ".__" + std::string(StemOf(op)) + "__";
    n.Add(name, {2, 2}, [=](Machine& m, const Arguments& a) {
      const bool is_exact = IsSmallInt(m, a[1]) || (is_real && m.TypeNameOf(a[1]) == "float");
      return is_exact ? NumpyBool(m, Compare(m, op, number_of(m, a[0]), a[1]))
                      : CallComputable(m, name, a);
    });
  }
}

}  // namespace

bool IsComputedNative(std::string_view name) {
  if (name.starts_with("numpy."))
    return !name.starts_with("numpy.random.") && !name.starts_with("numpy._");
  return IsComputable(name) || IsComputable(OwnerOf(name)) || OwnerOf(name) == "re";
}

Value CallComputable(Machine& m, const std::string& name, const Arguments& a) {
  const std::string member = name == "getattr" ? TextOf(m, a[1]) : name.substr(name.rfind('.') + 1);
  const bool is_numpy = name.starts_with("numpy.");
  const bool prints_array = OwnerOf(name) == "numpy.ndarray" && IsOneOf(member, kPrinters);
  const auto is_callback = [&](Value value) {
    return !IsA(m, value, "type") && !m.NameOf(value).empty() &&
           Lookup(m, m.TypeOf(value), "__call__") != nullptr;
  };
  if (IsImpure(member) || prints_array || std::ranges::any_of(a.values, is_callback))
    Refuse(is_numpy ? Reason::kNativeArray : Reason::kNativeCall, name);
  if (OwnerOf(name) == "numpy.ndarray" && IsOneOf(member, kWritesToArray) && a.keywords.empty()) {
    ComputeWrite(m, name, a.values);
    return member.starts_with("__i") ? a[0] : m.None();
  }
  if (member.starts_with("__") && a.values.size() == 2 && member != "__getitem__") {
    // By this attribute a class, such as Tensor, takes over its operators with NumPy's arrays.
    const Value protocol = Lookup(m, m.TypeOf(a[1]), "__array_ufunc__");
    if (protocol != nullptr && m.IsNone(protocol)) return m.NotImplemented();
  }
  Values arguments;
  for (const Value argument : a.values) arguments.push_back(WithArraysForTensors(m, argument));
  const Value result = ComputeCall(m, name, arguments, a.keywords);
  if (result == nullptr)
    Refuse(is_numpy ? Reason::kNativeArray : Reason::kNativeArguments,
           name + ", with these arguments");
  return result;
}

void AddComputedNatives(Natives& n) {
  for (const char* type :
       {"numpy.bool", "numpy.bool_", "numpy.int32", "numpy.int64", "numpy.float64"})
    AddScalarShortcuts(n, type);
  for (const std::string name :
       {"numpy.dtype", "numpy.finfo", "numpy.iinfo", "core.finfo", "core.iinfo"}) {
    n.Add(name, {1, 1},
          [name](Machine& m, const Arguments& a) { return CallComputable(m, name, a); });
  }
  n.Add("numpy.prod", {1, kMany, {"*"}}, Product);
  n.Add("numpy.isfinite", {1, 1}, [](Machine& m, const Arguments& a) {
    return IsSmallInt(m, a[0]) ? NumpyBool(m, m.Bool(true))
                               : CallComputable(m, "numpy.isfinite", a);
  });
  n.Add("numpy.ndarray.__iter__", {1, 1}, [](Machine& m, const Arguments& a) {
    const Value rows = GetIterator(m, Present(ComputeCall(m, "list", a.values)));
    const Computed* made = m.As<Computed>(a[0]);
    return NewIterator(m, "iterator",
                       [&m, rows, made, writes = made == nullptr ? 0 : made->memory->writes] {
                         if (made != nullptr && made->memory->writes != writes)
                           Refuse(Reason::kNativeArray, "an array changes while it is iterated");
                         return Next(m, rows);
                       });
  });
}

}  // namespace sotd::simulator
