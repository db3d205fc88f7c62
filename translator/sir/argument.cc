#include "translator/sir/argument.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sotd/v1/call.pb.h"

namespace sotd::sir {
namespace {

std::vector<Argument> ArgumentsFromProto(const v1::Argument::Items& proto) {
  std::vector<Argument> items;
  items.reserve(proto.items_size());
  for (const v1::Argument& item : proto.items()) items.push_back(Argument::FromProto(item));
  return items;
}

}  // namespace

Argument Argument::FromProto(const v1::Argument& proto) {
  switch (proto.kind_case()) {
    case v1::Argument::kValue:
      return Value(proto.value());
    case v1::Argument::kSize:
      return Of(Size::FromProto(proto.size()));
    case v1::Argument::kList:
      return List(ArgumentsFromProto(proto.list()));
    case v1::Argument::kTuple:
      return Tuple(ArgumentsFromProto(proto.tuple()));
    case v1::Argument::kSlice:
      return {.kind = Kind::kSlice, .items = ArgumentsFromProto(proto.slice())};
    case v1::Argument::kConstant:
    case v1::Argument::KIND_NOT_SET:
      break;
  }
  return Of(Constant::FromProto(proto.constant()));
}

void Argument::ToProto(v1::Argument* proto) const {
  if (kind == Kind::kValue) {
    proto->set_value(value);
  } else if (kind == Kind::kSize) {
    size.ToProto(proto->mutable_size());
  } else if (kind == Kind::kConstant) {
    constant.ToProto(proto->mutable_constant());
  } else {
    v1::Argument::Items* out = kind == Kind::kList    ? proto->mutable_list()
                               : kind == Kind::kTuple ? proto->mutable_tuple()
                                                      : proto->mutable_slice();
    for (const Argument& item : items) item.ToProto(out->add_items());
  }
}

std::optional<Size> Argument::AsSize() const {
  if (kind == Kind::kSize) return size;
  const int64_t* integer = constant.As<int64_t>();
  return integer == nullptr ? std::nullopt : std::optional<Size>(*integer);
}

void Argument::MapSizes(absl::FunctionRef<Size(const Size&)> map) {
  if (kind == Kind::kSize) *this = Of(map(size));
  for (Argument& item : items) item.MapSizes(map);
}

std::string Argument::ToString() const {
  if (kind == Kind::kSize) return size.ToString();
  if (kind == Kind::kValue) return absl::StrCat("%", value);
  if (kind == Kind::kConstant) return constant.ToString();
  const std::string text = absl::StrJoin(
      items, ", ", [](std::string* out, const Argument& item) { *out += item.ToString(); });
  if (kind == Kind::kList) return absl::StrCat("[", text, "]");
  if (kind == Kind::kSlice) return absl::StrCat("slice(", text, ")");
  return absl::StrCat("(", text, items.size() == 1 ? ",)" : ")");
}

}  // namespace sotd::sir
