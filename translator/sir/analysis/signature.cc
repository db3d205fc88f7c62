#include "translator/sir/analysis/signature.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace sotd::sir {
namespace {

// In the order of Parameter::Type.
constexpr std::array<std::string_view, 18> kTypeNames = {
    "Tensor", "Data", "Workspace", "Tensors", "number", "any",  "bool",  "int",  "float",
    "ints",   "axes", "str",       "dtype",   "place",  "size", "sizes", "some", "index"};

// Removes and returns what comes before the next separator, or all if there is none.
std::string_view TakeUntil(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

Constant ParseLiteral(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return Constant::Bool(text == "True");
  if (text.starts_with('\'')) return Constant::Text(std::string(text.substr(1, text.size() - 2)));
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return Constant::Int(number);
}

Parameter ParseParameter(std::string_view text) {
  std::string_view type = TakeUntil(text, " ");
  const bool takes_none = type.ends_with('?');
  if (takes_none) type.remove_suffix(1);
  const std::string_view name = TakeUntil(type, "|");
  const auto index = std::ranges::find(kTypeNames, name) - kTypeNames.begin();
  Parameter parameter{static_cast<Parameter::Type>(index), takes_none,
                      type == "Tensor" || name == "number", type == "Data"};
  for (std::string_view names = TakeUntil(text, "="); !names.empty();) {
    parameter.names.push_back(TakeUntil(names, "|"));
  }
  if (!text.empty()) parameter.fallback = Argument::Of(ParseLiteral(text));
  return parameter;
}

}  // namespace

Signature ParseSignature(std::string_view text) {
  Signature signature;
  while (!text.empty()) signature.push_back(ParseParameter(TakeUntil(text, ", ")));
  return signature;
}

}  // namespace sotd::sir
