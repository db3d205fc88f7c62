#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/constant.h"

namespace sotd::v1 {
class Argument;
}

namespace sotd::sir {

// One Python object: a tensor, or a scalar that is an input of the graph.
using ValueId = uint32_t;

// An argument of a leaf call, or its result; see call.proto.
struct Argument {
  enum class Kind : uint8_t { kConstant, kValue, kList, kTuple, kSlice };

  Kind kind = Kind::kConstant;
  ValueId value = 0;
  Constant constant;
  std::vector<Argument> items;  // Of a list or tuple; start, stop and step of a slice.

  static Argument Of(Constant constant) { return {.constant = std::move(constant)}; }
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

  static Argument FromProto(const v1::Argument& proto);
  void ToProto(v1::Argument* proto) const;

  bool is_value() const { return kind == Kind::kValue; }
  bool is_none() const { return kind == Kind::kConstant && constant.Is<Constant::None>(); }
  bool is_sequence() const { return kind == Kind::kList || kind == Kind::kTuple; }
  std::string ToString() const;

  // Calls `visit` on each ValueId, from left to right.
  template <typename Visitor>
  void ForEachValue(const Visitor& visit) const {
    if (is_value()) visit(value);
    for (const Argument& item : items) item.ForEachValue(visit);
  }
};

}  // namespace sotd::sir
