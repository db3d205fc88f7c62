#include "translator/sir/amp.h"

#include <algorithm>
#include <optional>

namespace sotd::sir {
namespace {

std::optional<std::vector<std::string>> NamesOfTuple(const Constant& constant) {
  const auto* tuple = constant.As<Constant::Tuple>();
  if (tuple == nullptr) return std::nullopt;
  std::vector<std::string> names;
  for (const Constant& item : tuple->items) {
    if (!item.Is<Constant::Str>()) return std::nullopt;
    names.push_back(item.As<Constant::Str>()->utf8);
  }
  return names;
}

// Sorted, since Paddle keeps them in sets.
Constant TupleOfNames(std::vector<std::string> names) {
  std::ranges::sort(names);
  std::vector<Constant> items;
  items.reserve(names.size());
  for (std::string& name : names) items.push_back(Constant::Text(std::move(name)));
  return Constant::TupleOf(std::move(items));
}

}  // namespace

absl::StatusOr<Amp> Amp::FromConstant(const Constant& tuple) {
  absl::Status malformed = absl::InvalidArgumentError("a malformed state of mixed precision");
  const auto* fields = tuple.As<Constant::Tuple>();
  if (fields == nullptr || fields->items.size() != 5) return malformed;
  const auto* level = fields->items[0].As<int64_t>();
  const auto* dtype = fields->items[1].As<Constant::Str>();
  auto allowed = NamesOfTuple(fields->items[2]);
  auto blocked = NamesOfTuple(fields->items[3]);
  const bool* promotes = fields->items[4].As<bool>();
  if (level == nullptr || dtype == nullptr || !allowed || !blocked || promotes == nullptr) {
    return malformed;
  }
  return Amp{*level, dtype->utf8, *std::move(allowed), *std::move(blocked), *promotes};
}

Constant Amp::ToConstant() const {
  return Constant::TupleOf({Constant::Int(level), Constant::Text(dtype), TupleOfNames(allowed),
                            TupleOfNames(blocked), Constant::Bool(promotes)});
}

}  // namespace sotd::sir
