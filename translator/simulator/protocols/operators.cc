#include "translator/simulator/protocols/operators.h"

#include <algorithm>
#include <array>

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/libraries.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"

namespace sotd::simulator {
namespace {

std::string Special(std::string_view prefix, std::string_view stem) {
  return "__" + std::string(prefix) + std::string(stem) + "__";
}

// Null if the method is missing, or declines.
Value Attempt(Machine& m, Value method, Value self, Value other) {
  if (method == nullptr) return nullptr;
  const Value result = CallBound(m, method, self, {{other}});
  return m.Is(result, m.NotImplemented()) ? nullptr : result;
}

Comparison Mirrored(Comparison op) {
  constexpr std::array kMirrors = {Comparison::kGreater, Comparison::kGreaterEqual,
                                   Comparison::kEqual,   Comparison::kNotEqual,
                                   Comparison::kLess,    Comparison::kLessEqual};
  return kMirrors.at(static_cast<size_t>(op));
}

bool IsLearned(Value value) { return std::holds_alternative<LearnedInt>(value->storage); }

std::optional<bool> CompareAsSizes(Machine& m, Comparison op, Value left, Value right) {
  using enum Comparison;
  if (op == kGreater || op == kLessEqual) std::swap(left, right);
  const bool in_library =
      (IsLearned(left) || IsLearned(right)) && !LibraryFileOf(m, m.frames().back()->code).empty();
  const std::optional<bool> holds =
      m.tensors().CompareSizes(left, op != kEqual && op != kNotEqual, right, in_library);
  return holds && (op == kNotEqual || op == kLessEqual || op == kGreaterEqual) ? !*holds : holds;
}

// The object whose `id()` this is, if it is surely alive: a freed one's may go to another.
Value LiveObjectAt(Machine& m, Value address) {
  const Value object = AddressIn(address);
  return object != nullptr && m.IsHeldByFrame(object) ? object : nullptr;
}

Value RichCompare(Machine& m, Comparison op, Value left, Value right) {
  if (op == Comparison::kEqual || op == Comparison::kNotEqual) {
    const Value a = LiveObjectAt(m, left);
    const Value b = LiveObjectAt(m, right);
    if (a != nullptr && b != nullptr) return m.Bool(m.Is(a, b) == (op == Comparison::kEqual));
  }
  if (IsLearned(left) || IsLearned(right)) {
    if (const std::optional<bool> holds = CompareAsSizes(m, op, left, right)) return m.Bool(*holds);
    if (m.As<Tensor>(right) != nullptr) return RichCompare(m, Mirrored(op), right, left);
  }
  if (m.IsScalar(left) && m.IsScalar(right)) {
    if (const std::optional<bool> holds = CompareAsSizes(m, op, left, right)) return m.Bool(*holds);
    return Fold(m, "_operator." + std::string(StemOf(op)), {left, right});
  }
  const Value left_type = m.TypeOf(left);
  const Value right_type = m.TypeOf(right);
  const auto forward = [&] {
    return Attempt(m, Lookup(m, left_type, Special("", StemOf(op))), left, right);
  };
  const auto reflected = [&] {
    return Attempt(m, Lookup(m, right_type, Special("", StemOf(Mirrored(op)))), right, left);
  };
  const bool right_first = left_type != right_type && IsSubtype(m, right_type, left_type);
  if (const Value result = right_first ? reflected() : forward()) return result;
  if (const Value result = right_first ? forward() : reflected()) return result;
  if (op != Comparison::kEqual && op != Comparison::kNotEqual) {
    Raise(m, "TypeError");
  }
  return m.Bool(m.Is(left, right) == (op == Comparison::kEqual));
}

// Null unless an operand is a Reading, and the arithmetic cannot raise.
Value OnReadings(Machine& m, BinaryOperator op, Value left, Value right) {
  const auto is_reading = [](Value x) { return std::holds_alternative<Reading>(x->storage); };
  const auto fits = [&](Value x) {
    return is_reading(x) || m.TypeNameOf(x) == "float" ||
           (m.TypeNameOf(x) == "int" && m.ConstantOf(x)->Is<int64_t>());
  };
  using enum BinaryOperator;
  if ((!is_reading(left) && !is_reading(right)) ||
      (op != kAdd && op != kSubtract && op != kMultiply) || !fits(left) || !fits(right)) {
    return nullptr;
  }
  const Value result =
      m.New(m.Named("float"), Reading{{"_operator." + std::string(StemOf(op)), {left, right}}});
  for (const Value operand : {left, right}) {
    if (is_reading(operand)) result->created_at = std::min(result->created_at, operand->created_at);
  }
  return result;
}

Value TextResult(Machine& m, Value result) {
  if (!IsA(m, Present(result), "str")) Refuse(Reason::kRaises, "a result that is no string");
  return result;
}

}  // namespace

std::string_view StemOf(BinaryOperator op) {
  constexpr std::array kStems = {"add", "and", "floordiv", "lshift", "matmul",  "mul", "mod",
                                 "or",  "pow", "rshift",   "sub",    "truediv", "xor"};
  return kStems.at(static_cast<size_t>(op));
}

std::string_view StemOf(Comparison op) {
  constexpr std::array kStems = {"lt", "le", "eq", "ne", "gt", "ge"};
  return kStems.at(static_cast<size_t>(op));
}

bool ConcatenatesOrRepeats(std::string_view method) {
  return method.starts_with("list.") || method.starts_with("tuple.") ||
         ((method.starts_with("str.") || method.starts_with("bytes.")) &&
          (method.ends_with("add__") || method.ends_with("mul__")));
}

Value Unary(Machine& m, UnaryOperator op, Value operand) {
  if (op == UnaryOperator::kNot || op == UnaryOperator::kBool) {
    return m.Bool(Truth(m, operand) == (op == UnaryOperator::kBool));
  }
  const std::string stem = op == UnaryOperator::kNegative   ? "neg"
                           : op == UnaryOperator::kPositive ? "pos"
                                                            : "invert";
  if (m.IsScalar(operand)) return Fold(m, "_operator." + stem, {operand});
  return Present(CallSpecial(m, operand, Special("", stem)));
}

Value Binary(Machine& m, BinaryOperator op, Value left, Value right, bool in_place) {
  if (const Value reading = OnReadings(m, op, left, right)) return reading;
  const std::string stem(StemOf(op));
  if (IsLearned(left) || IsLearned(right)) {
    if (const Value size = m.tensors().CombineLearned(stem, left, right)) return size;
    if (IsLearned(left) && m.As<Tensor>(right) != nullptr)
      return Present(Attempt(m, Lookup(m, m.TypeOf(right), Special("r", stem)), right, left));
  }
  if (m.IsScalar(left) && m.IsScalar(right)) {
    const bool is_keyword = op == BinaryOperator::kAnd || op == BinaryOperator::kOr;
    return Fold(m, "_operator." + stem + (is_keyword ? "_" : ""), {left, right});
  }
  const Value left_type = m.TypeOf(left);
  const Value right_type = m.TypeOf(right);
  const std::string reflected_name = Special("r", stem);
  const auto reflected = [&] {
    return left_type == right_type ? nullptr : Lookup(m, right_type, reflected_name);
  };
  const Value forward = Lookup(m, left_type, Special("", stem));
  const Value inplace = in_place ? Lookup(m, left_type, Special("i", stem)) : nullptr;

  // Concatenating and repeating come only after the other operand's arithmetic.
  const auto is_sequence_slot = [&](Value method) {
    return method != nullptr && ConcatenatesOrRepeats(m.NameOf(method));
  };
  const auto overrides_left = [&] {
    const Value inherited = Lookup(m, left_type, reflected_name);
    return inherited == nullptr || !m.Is(reflected(), inherited);
  };
  // So does `+=` on a list. In a Python subclass, though, `__iadd__` counts as arithmetic.
  const bool extends_late = is_sequence_slot(inplace) && !m.NameOf(left_type).empty();
  if (!extends_late) {
    if (const Value result = Attempt(m, inplace, left, right)) return result;
  }
  const bool right_first =
      left_type != right_type &&
      (is_sequence_slot(forward)
           ? !is_sequence_slot(reflected())
           : IsSubtype(m, right_type, left_type) && reflected() != nullptr && overrides_left());
  Value result = right_first ? Attempt(m, reflected(), right, left) : nullptr;
  if (result == nullptr && extends_late && is_sequence_slot(forward)) {
    result = Attempt(m, inplace, left, right);
  }
  if (result == nullptr) result = Attempt(m, forward, left, right);
  if (result == nullptr && !right_first) result = Attempt(m, reflected(), right, left);
  if (result == nullptr) Raise(m, "TypeError");
  return result;
}

Value Compare(Machine& m, Comparison op, Value left, Value right) {
  switch (op) {
    case Comparison::kIs:
    case Comparison::kIsNot:
      return m.Bool(m.Is(left, right) == (op == Comparison::kIs));
    case Comparison::kIn:
    case Comparison::kNotIn:
      return m.Bool(Contains(m, right, left) == (op == Comparison::kIn));
    default:
      return RichCompare(m, op, left, right);
  }
}

bool Truth(Machine& m, Value value) {
  if (m.IsScalar(value)) {
    const bool is_bool = m.TypeOf(value) == m.Named("bool");
    return IntOf(m, is_bool ? value : Fold(m, "_operator.truth", {value})) != 0;
  }
  if (m.tensors().HidesData(value)) Refuse(Reason::kBranchOnTensor);
  if (const Value result = CallSpecial(m, value, "__bool__")) {
    if (m.TypeOf(result) != m.Named("bool")) Refuse(Reason::kRaises, "__bool__ gives no bool");
    return Truth(m, result);
  }
  return Lookup(m, m.TypeOf(value), "__len__") == nullptr || Truth(m, Length(m, value));
}

bool Equal(Machine& m, Value a, Value b) {
  if (m.Open(a) == m.Open(b)) return true;
  if (IsLearned(a) || IsLearned(b)) return Truth(m, RichCompare(m, Comparison::kEqual, a, b));
  // `a is b` implies `a == b`, except for NaN and classes with their own `__eq__`. Only for those
  // is the identity asked, which costs a guard.
  const bool compares_by_value =
      m.IsScalar(a) ? m.TypeOf(a) != m.Named("float") || Truth(m, Fold(m, "_operator.eq", {a, a}))
                    : m.TypeOf(a) == m.Named("tuple") || m.TypeOf(a) == m.Named("frozenset");
  if (!compares_by_value && m.Is(a, b)) return true;
  return Truth(m, RichCompare(m, Comparison::kEqual, a, b));
}

bool Contains(Machine& m, Value container, Value item) {
  if (m.IsScalar(container) && m.IsScalar(item)) {
    return Truth(m, Fold(m, "_operator.contains", {container, item}));
  }
  if (const Value result = CallSpecial(m, container, "__contains__", {item})) {
    return Truth(m, result);
  }
  const Value iterator = GetIterator(m, container);
  while (const Value candidate = Next(m, iterator)) {
    if (Equal(m, candidate, item)) return true;
  }
  return false;
}

Value Length(Machine& m, Value value) {
  if (m.TypeNameOf(value) == "str") return Fold(m, "len", {value});
  const Value method = Lookup(m, m.TypeOf(value), "__len__");
  if (method == nullptr) Raise(m, "TypeError");
  const Value length = CallBound(m, method, value, {});
  if (m.NameOf(method).empty() && (m.TypeOf(length) != m.Named("int") ||
                                   Truth(m, RichCompare(m, Comparison::kLess, length, m.Int(0))))) {
    Refuse(Reason::kRaises, "__len__ gives no length");
  }
  return length;
}

int64_t IndexOf(Machine& m, Value value) {
  if (m.tensors().HidesData(value)) Refuse(Reason::kTensorData, "a tensor as an index");
  const Value index = m.ConstantOf(value) != nullptr ? value : CallSpecial(m, value, "__index__");
  if (index == nullptr) Raise(m, "TypeError");
  if (index != value && m.TypeNameOf(index) != "int")
    Refuse(Reason::kRaises, "__index__ gives no int");
  return IntOf(m, index);
}

Value GetItem(Machine& m, Value container, Value key, Tail tail) {
  if (m.IsScalar(container) && m.IsScalar(key)) {
    return Fold(m, "_operator.getitem", {container, key});
  }
  const Value item = CallSpecial(m, container, "__getitem__", {key}, tail);
  if (item == nullptr && IsA(m, container, "type")) {
    return Call(m, Present(FindAttribute(m, container, "__class_getitem__")), {{key}});
  }
  if (item == nullptr) Raise(m, "TypeError");
  return item;
}

void SetItem(Machine& m, Value container, Value key, Value value) {
  Present(value == nullptr ? CallSpecial(m, container, "__delitem__", {key})
                           : CallSpecial(m, container, "__setitem__", {key, value}));
}

Value Str(Machine& m, Value value) {
  if (m.As<Tensor>(value) != nullptr) Refuse(Reason::kTensorData, "a tensor is printed");
  if (m.IsScalar(value)) return m.TypeNameOf(value) == "str" ? value : Fold(m, "str", {value});
  return TextResult(m, CallSpecial(m, value, "__str__"));
}

Value Repr(Machine& m, Value value) {
  if (m.As<Tensor>(value) != nullptr) Refuse(Reason::kTensorData, "a tensor is printed");
  if (m.IsScalar(value)) return Fold(m, "repr", {value});
  return TextResult(m, CallSpecial(m, value, "__repr__"));
}

Value Format(Machine& m, Value value, Value spec) {
  if (!IsA(m, spec, "str")) Refuse(Reason::kRaises, "a format that is no string");
  if (m.As<Tensor>(value) != nullptr) Refuse(Reason::kTensorData, "a tensor is printed");
  if (!m.IsScalar(value)) return TextResult(m, CallSpecial(m, value, "__format__", {spec}));
  return Truth(m, spec) ? Fold(m, "format", {value, spec}) : Str(m, value);
}

Value Concatenate(Machine& m, const Values& strings) {
  Value result = m.Text("");
  for (const Value part : strings) result = Fold(m, "_operator.add", {result, part});
  return result;
}

}  // namespace sotd::simulator
