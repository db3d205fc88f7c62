#include "translator/simulator/facts/evaluation.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <string_view>

#include "absl/strings/ascii.h"

namespace sotd::simulator {
namespace {

using MaybeConstant = std::optional<Constant>;

constexpr int64_t kExactInDouble = int64_t{1} << 53;
constexpr size_t kLongestText = 1 << 16;

std::optional<int64_t> IntegerIn(const Constant& constant) {
  if (const bool* flag = constant.As<bool>()) return *flag ? 1 : 0;
  const int64_t* integer = constant.As<int64_t>();
  return integer == nullptr ? std::nullopt : std::optional(*integer);
}

std::optional<double> RealIn(const Constant& constant) {
  if (const double* real = constant.As<double>()) return *real;
  const std::optional<int64_t> integer = IntegerIn(constant);
  if (!integer || *integer > kExactInDouble || *integer < -kExactInDouble) return std::nullopt;
  return static_cast<double>(*integer);
}

// Beyond ASCII, Python counts and classifies characters, not bytes.
const std::string* AsciiIn(const Constant& constant) {
  const auto* text = constant.As<Constant::Str>();
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  return text != nullptr && std::ranges::all_of(text->utf8, is_plain) ? &text->utf8 : nullptr;
}

MaybeConstant Ordered(std::string_view op, std::partial_ordering order) {
  if (op == "eq") return Constant::Bool(std::is_eq(order));
  if (op == "ne") return Constant::Bool(!std::is_eq(order));
  if (op == "lt") return Constant::Bool(std::is_lt(order));
  if (op == "le") return Constant::Bool(std::is_lteq(order));
  if (op == "gt") return Constant::Bool(std::is_gt(order));
  if (op == "ge") return Constant::Bool(std::is_gteq(order));
  return std::nullopt;
}

MaybeConstant OnIntegers(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  if ((op == "add" && !__builtin_add_overflow(a, b, &result)) ||
      (op == "sub" && !__builtin_sub_overflow(a, b, &result)) ||
      (op == "mul" && !__builtin_mul_overflow(a, b, &result))) {
    return Constant::Int(result);
  }
  if ((op == "floordiv" || op == "mod") && b > 0) {
    const bool rounds_down = a % b < 0;
    if (op == "mod") return Constant::Int(a % b + (rounds_down ? b : 0));
    return Constant::Int(a / b - (rounds_down ? 1 : 0));
  }
  return Ordered(op, a <=> b);
}

MaybeConstant OnReals(std::string_view op, double a, double b) {
  // The bits of a NaN that arithmetic makes depend on the machine.
  if (!std::isfinite(a) || !std::isfinite(b)) return Ordered(op, a <=> b);
  if (op == "add") return Constant::Float(a + b);
  if (op == "sub") return Constant::Float(a - b);
  if (op == "mul") return Constant::Float(a * b);
  if (op == "truediv" && b != 0) return Constant::Float(a / b);
  return Ordered(op, a <=> b);
}

MaybeConstant OnTexts(std::string_view op, const std::string& a, const std::string& b) {
  if (op == "add" && a.size() + b.size() <= kLongestText) return Constant::Text(a + b);
  if (op == "contains") return Constant::Bool(a.find(b) != std::string::npos);
  return Ordered(op, a <=> b);  // UTF-8 sorts as its code points do.
}

MaybeConstant OnTwo(std::string_view op, const Constant& a, const Constant& b) {
  const auto left = IntegerIn(a);
  const auto right = IntegerIn(b);
  if (left && right && op != "truediv") return OnIntegers(op, *left, *right);
  if (const auto x = RealIn(a), y = RealIn(b); x && y) return OnReals(op, *x, *y);
  const auto* text = a.As<Constant::Str>();
  const auto* other_text = b.As<Constant::Str>();
  if (text != nullptr && other_text != nullptr) return OnTexts(op, text->utf8, other_text->utf8);
  if (const std::string* ascii = AsciiIn(a); ascii != nullptr && right && op == "getitem") {
    const auto size = static_cast<int64_t>(ascii->size());
    if (*right < -size || *right >= size) return std::nullopt;
    return Constant::Text(ascii->substr(*right < 0 ? *right + size : *right, 1));
  }
  const auto equals_only_its_kind = [](const Constant& c) {
    return c.Is<Constant::None>() || c.Is<Constant::Str>();
  };
  if ((op == "eq" || op == "ne") && (equals_only_its_kind(a) || equals_only_its_kind(b))) {
    return Constant::Bool((a == b) == (op == "eq"));
  }
  return std::nullopt;
}

MaybeConstant OnOne(std::string_view callee, const Constant& a) {
  const std::optional<int64_t> integer = IntegerIn(a);
  const std::optional<double> real = RealIn(a);
  const auto* text = a.As<Constant::Str>();
  if (callee == "_operator.truth") {
    if (integer || real) return Constant::Bool(integer ? *integer != 0 : *real != 0);
    if (text != nullptr) return Constant::Bool(!text->utf8.empty());
    if (a.Is<Constant::None>()) return Constant::Bool(false);
  }
  if (callee == "_operator.neg") {
    if (integer) return OnIntegers("sub", 0, *integer);
    if (real && !std::isnan(*real)) return Constant::Float(-*real);
  }
  if (callee == "float" && real) return Constant::Float(*real);
  if ((callee == "int" || callee == "_operator.index") && a.Is<int64_t>()) return a;
  if (callee == "abs" && integer) return OnIntegers(*integer < 0 ? "sub" : "add", 0, *integer);
  if (callee == "str" || callee == "format" || callee == "repr") {
    if (text != nullptr && callee != "repr") return a;
    if (integer || a.Is<Constant::None>()) return Constant::Text(a.ToString());
  }
  if (const std::string* ascii = AsciiIn(a)) {
    if (callee == "len") return Constant::Int(static_cast<int64_t>(ascii->size()));
    if (callee == "str.lower") return Constant::Text(absl::AsciiStrToLower(*ascii));
    if (callee == "str.upper") return Constant::Text(absl::AsciiStrToUpper(*ascii));
    if (callee == "str.strip")
      return Constant::Text(std::string(absl::StripAsciiWhitespace(*ascii)));
  }
  return std::nullopt;
}

bool IsDType(const Constant& constant) {
  const auto* named = constant.As<Constant::Named>();
  return named != nullptr && named->name.starts_with("dtype.");
}

}  // namespace

std::optional<Constant> Evaluate(const std::string& callee,
                                 std::span<const Constant* const> arguments) {
  if (arguments.size() == 1) return OnOne(callee, *arguments[0]);
  if (arguments.size() != 2) return std::nullopt;
  const Constant& a = *arguments[0];
  const Constant& b = *arguments[1];
  constexpr std::string_view kOperators = "_operator.";
  if (callee.starts_with(kOperators)) {
    return OnTwo(std::string_view(callee).substr(kOperators.size()), a, b);
  }
  if ((callee == "dtype.__eq__" || callee == "dtype.__ne__") && IsDType(a)) {
    return Constant::Bool((a == b) == (callee == "dtype.__eq__"));
  }
  const auto* text = a.As<Constant::Str>();
  const auto* affix = b.As<Constant::Str>();
  if (text == nullptr || affix == nullptr) return std::nullopt;
  if (callee == "str.startswith") return Constant::Bool(text->utf8.starts_with(affix->utf8));
  if (callee == "str.endswith") return Constant::Bool(text->utf8.ends_with(affix->utf8));
  return std::nullopt;
}

const char* TypeNameOf(const Constant& constant) {
  // In the order of Constant::Kind.
  static constexpr const char* kNames[] = {"NoneType", "bool",  "int",   "int",   "float",
                                           "complex",  "str",   "bytes", "tuple", "frozenset",
                                           "slice",    nullptr, "code",  nullptr};
  static_assert(std::size(kNames) == std::variant_size_v<Constant::Kind>);
  return kNames[constant.kind().index()];
}

bool IsSingleton(const Constant& constant) {
  return constant.Is<Constant::None>() || constant.Is<bool>() || constant.Is<Constant::Named>();
}

}  // namespace sotd::simulator
