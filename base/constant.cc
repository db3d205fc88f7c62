#include "base/constant.h"

#include <charconv>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/overloaded.h"
#include "sotd/v1/constant.pb.h"

namespace sotd {
namespace {

std::vector<Constant> ItemsFromProto(const v1::Constant::Items& proto) {
  std::vector<Constant> items;
  items.reserve(proto.items_size());
  for (const v1::Constant& item : proto.items()) items.push_back(Constant::FromProto(item));
  return items;
}

void ItemsToProto(const std::vector<Constant>& items, v1::Constant::Items* proto) {
  for (const Constant& item : items) item.ToProto(proto->add_items());
}

std::string JoinItems(const std::vector<Constant>& items) {
  return absl::StrJoin(items, ", ",
                       [](std::string* out, const Constant& item) { *out += item.ToString(); });
}

std::string FloatText(double value) {
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, buffer + sizeof buffer, value).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

Constant::Constant() = default;
Constant::Constant(Kind kind) : kind_(std::move(kind)) {}
Constant::Constant(const Constant&) = default;
Constant::Constant(Constant&&) noexcept = default;
Constant& Constant::operator=(const Constant&) = default;
Constant& Constant::operator=(Constant&&) noexcept = default;
Constant::~Constant() = default;

Constant Constant::Bool(bool value) { return Constant(value); }
Constant Constant::Int(int64_t value) { return Constant(value); }
Constant Constant::Float(double value) { return Constant(value); }
Constant Constant::Text(std::string utf8) { return Constant(Str{std::move(utf8)}); }
Constant Constant::Name(std::string name) { return Constant(Named{std::move(name)}); }
Constant Constant::TupleOf(std::vector<Constant> items) {
  return Constant(Tuple{std::move(items)});
}

Constant Constant::FromProto(const v1::Constant& proto) {
  switch (proto.kind_case()) {
    case v1::Constant::kBoolean:
      return Bool(proto.boolean());
    case v1::Constant::kInteger:
      return Int(proto.integer());
    case v1::Constant::kBigInteger:
      return Constant(BigInt{proto.big_integer()});
    case v1::Constant::kReal:
      return Float(proto.real());
    case v1::Constant::kComplex:
      return Constant(Complex{proto.complex().real(), proto.complex().imaginary()});
    case v1::Constant::kText:
      return Text(proto.text());
    case v1::Constant::kData:
      return Constant(Bytes{proto.data()});
    case v1::Constant::kTuple:
      return TupleOf(ItemsFromProto(proto.tuple()));
    case v1::Constant::kFrozenSet:
      return Constant(FrozenSet{ItemsFromProto(proto.frozen_set())});
    case v1::Constant::kSlice: {
      std::vector<Constant> bounds = ItemsFromProto(proto.slice());
      bounds.resize(3);
      return Constant(Slice{std::move(bounds)});
    }
    case v1::Constant::kNamed:
      return Name(proto.named());
    case v1::Constant::kCode:
      return Constant(NestedCode{std::make_shared<const std::string>(proto.code().code()),
                                 proto.code().first_line()});
    case v1::Constant::kOriginal:
      return Constant(Original{static_cast<int>(proto.original())});
    case v1::Constant::KIND_NOT_SET:
      break;
  }
  return {};
}

void Constant::ToProto(v1::Constant* proto) const {
  std::visit(
      Overloaded{
          [&](None) { proto->clear_kind(); },
          [&](bool value) { proto->set_boolean(value); },
          [&](int64_t value) { proto->set_integer(value); },
          [&](const BigInt& value) { proto->set_big_integer(value.hex); },
          [&](double value) { proto->set_real(value); },
          [&](const Complex& value) {
            proto->mutable_complex()->set_real(value.real);
            proto->mutable_complex()->set_imaginary(value.imaginary);
          },
          [&](const Str& value) { proto->set_text(value.utf8); },
          [&](const Bytes& value) { proto->set_data(value.data); },
          [&](const Tuple& value) { ItemsToProto(value.items, proto->mutable_tuple()); },
          [&](const FrozenSet& value) { ItemsToProto(value.items, proto->mutable_frozen_set()); },
          [&](const Slice& value) { ItemsToProto(value.items, proto->mutable_slice()); },
          [&](const Named& value) { proto->set_named(value.name); },
          [&](const NestedCode& value) {
            proto->mutable_code()->set_code(*value.bytes);
            proto->mutable_code()->set_first_line(value.first_line);
          },
          [&](const Original& value) { proto->set_original(value.index); },
      },
      kind_);
}

std::string Constant::Key() const {
  std::string key;
  AppendKey(key);
  return key;
}

void Constant::AppendKey(std::string& key) const {
  const auto bits = [&](auto value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto text = [&](std::string_view value) {
    bits(static_cast<uint32_t>(value.size()));
    key += value;
  };
  key += static_cast<char>(kind_.index());
  std::visit(Overloaded{
                 [](None) {},
                 [&](bool value) { bits(value); },
                 [&](int64_t value) { bits(value); },
                 [&](const BigInt& value) { text(value.hex); },
                 [&](double value) { bits(value); },
                 [&](const Complex& value) { bits(value); },
                 [&](const Str& value) { text(value.utf8); },
                 [&](const Bytes& value) { text(value.data); },
                 [&](const Named& value) { text(value.name); },
                 [&](const NestedCode& value) {
                   text(*value.bytes);
                   bits(value.first_line);
                 },
                 [&](const Original& value) { bits(value.index); },
                 [&](const auto& collection) {
                   bits(static_cast<uint32_t>(collection.items.size()));
                   for (const Constant& item : collection.items) item.AppendKey(key);
                 },
             },
             kind_);
}

std::string Constant::ToString() const {
  return std::visit(
      Overloaded{
          [](None) -> std::string { return "None"; },
          [](bool value) -> std::string { return value ? "True" : "False"; },
          [](int64_t value) { return absl::StrCat(value); },
          [](const BigInt& value) { return value.hex; },
          [](double value) { return FloatText(value); },
          [](const Complex& value) {
            return absl::StrCat("complex(", FloatText(value.real), ", ", FloatText(value.imaginary),
                                ")");
          },
          [](const Str& value) { return absl::StrCat("'", absl::CHexEscape(value.utf8), "'"); },
          [](const Bytes& value) { return absl::StrCat("b'", absl::CHexEscape(value.data), "'"); },
          [](const Tuple& value) {
            return absl::StrCat("(", JoinItems(value.items), value.items.size() == 1 ? ",)" : ")");
          },
          [](const FrozenSet& value) { return absl::StrCat("{", JoinItems(value.items), "}"); },
          [](const Slice& value) { return absl::StrCat("slice(", JoinItems(value.items), ")"); },
          [](const Named& value) { return value.name; },
          [](const NestedCode&) -> std::string { return "<code>"; },
          [](const Original& value) { return absl::StrCat("<constant ", value.index, ">"); },
      },
      kind_);
}

}  // namespace sotd
