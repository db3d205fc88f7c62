#pragma once

// Lets the structs of forms.h be shown in dumps, and their enums be read from Paddle's
// strings.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/constant.h"
#include "translator/sir/meta.h"

// Ends a struct. It fails to compile unless it names as many fields as there are.
#define SOTD_FIELDS(...)                                   \
  static constexpr std::string_view kNames = #__VA_ARGS__; \
  static auto FieldsOf(const auto& self) {                 \
    const auto& [__VA_ARGS__] = self;                      \
    return std::tie(__VA_ARGS__);                          \
  }

namespace sotd::ops::forms {

// Paddle's strings for the values of an enum, in their order.
template <typename Enum>
inline constexpr auto kSpellings = nullptr;

template <typename Enum>
std::optional<Enum> Parse(std::string_view text) {
  const auto found = std::ranges::find(kSpellings<Enum>, text);
  if (found == kSpellings<Enum>.end()) return std::nullopt;
  return static_cast<Enum>(found - kSpellings<Enum>.begin());
}

template <typename Field>
std::string ShowField(const Field& field) {
  if constexpr (std::is_same_v<Field, sir::DType>) {
    return std::string(sir::NameOf(field));
  } else if constexpr (std::is_enum_v<Field>) {
    return kSpellings<Field>[static_cast<size_t>(field)];
  } else if constexpr (std::is_arithmetic_v<Field>) {
    return Constant(field).ToString();
  } else if constexpr (std::is_same_v<Field, std::string>) {
    return field;
  } else if constexpr (requires { field.ToString(); }) {
    return field.ToString();
  } else {
    const auto append = [](std::string* out, const auto& item) { *out += ShowField(item); };
    return absl::StrCat("[", absl::StrJoin(field, ", ", append), "]");
  }
}

// "name=value" for each field.
template <typename Form>
std::vector<std::string> ShowFields(const Form& form) {
  std::vector<std::string> parts = absl::StrSplit(std::string(Form::kNames), ", ");
  auto part = parts.begin();
  std::apply([&](const auto&... field) { (absl::StrAppend(&*part++, "=", ShowField(field)), ...); },
             Form::FieldsOf(form));
  return parts;
}

}  // namespace sotd::ops::forms
