#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/constant.h"
#include "translator/sir/size.h"

namespace sotd::v1 {
class Argument;
}

namespace sotd::sir {

// An argument of a leaf call, or its result; see call.proto.
struct Argument {
  enum class Kind : uint8_t { kConstant, kValue, kSize, kList, kTuple, kSlice };

  Kind kind = Kind::kConstant;
  ValueId value = 0;
  Constant constant;
  Size size;                    // Never a constant one.
  std::vector<Argument> items;  // Of a list or tuple; start, stop and step of a slice.

  static Argument Of(Constant constant) { return {.constant = std::move(constant)}; }
  // An int. It is a constant if the size is.
  static Argument Of(Size size) {
    if (size.is_constant()) return Of(Constant::Int(size.hint()));
    return {.kind = Kind::kSize, .size = std::move(size)};
  }
  static Argument Value(ValueId value) { return {.kind = Kind::kValue, .value = value}; }
  static Argument List(std::vector<Argument> items) {
    return {.kind = Kind::kList, .items = std::move(items)};
  }
  static Argument Tuple(std::vector<Argument> items) {
    return {.kind = Kind::kTuple, .items = std::move(items)};
  }
  static Argument Slice(Argument start, Argument stop, Argument step) {
    return {.kind = Kind::kSlice, .items = {std::move(start), std::move(stop), std::move(step)}};
  }

  // Its sizes have no hints.
  static Argument FromProto(const v1::Argument& proto);
  void ToProto(v1::Argument* proto) const;

  bool is_constant() const { return kind == Kind::kConstant; }
  bool is_value() const { return kind == Kind::kValue; }
  bool is_none() const { return kind == Kind::kConstant && constant.Is<Constant::None>(); }
  bool is_sequence() const { return kind == Kind::kList || kind == Kind::kTuple; }
  std::optional<Size> AsSize() const;  // Of an int constant or a size.
  std::string ToString() const;

  void MapSizes(absl::FunctionRef<Size(const Size&)> map);

  // Calls `visit` on each ValueId, symbols included, from left to right.
  template <typename Visitor>
  void ForEachValue(const Visitor& visit) const {
    if (is_value()) visit(value);
    if (kind == Kind::kSize) size.ForEachSymbol([&](const Size& each) { visit(each.symbol()); });
    for (const Argument& item : items) item.ForEachValue(visit);
  }
};

}  // namespace sotd::sir
