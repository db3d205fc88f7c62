#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "translator/sir/argument.h"
#include "translator/sir/meta.h"

namespace sotd::sir {

// A tensor, a scalar input, a size, a constant number, or nothing (an optional tensor left out).
struct Operand {
  std::optional<ValueId> value;    // Of a tensor or a scalar input.
  std::optional<TensorMeta> meta;  // Of a tensor, just before the op.
  Constant constant;               // A bool, int or float; else None.
  std::optional<Size> size;        // Of an int that is not a constant.

  bool is_tensor() const { return meta.has_value(); }
  bool is_absent() const { return !value && !size && constant.Is<Constant::None>(); }
};

// One entry of a basic index. The entries but kInsert match the tensor's axes one to one.
struct AxisIndex {
  enum class Kind : uint8_t {
    kRange,   // Keeps `size` elements: start, start + step...
    kDrop,    // Keeps the element at `start`, and removes the axis.
    kInsert,  // Adds an axis of size 1.
  };

  Kind kind = Kind::kRange;
  Size start = 0;  // Never negative.
  int64_t step = 1;
  Size size = 1;
};

using Ints = std::vector<int64_t>;
using Attribute = std::variant<bool, int64_t, double, std::string, Ints, Shape>;

// What a call computes, however it was spelled. docs/contributors/sir.md lists the forms. Sizes and
// dtypes that the result's meta tells are not repeated here.
struct Form {
  std::string name;  // "add". Empty if only replay can run the op.
  std::vector<Operand> operands;
  std::vector<std::pair<std::string, Attribute>> attributes;
  std::vector<AxisIndex> index;  // Of the forms that index.
  bool in_place = false;         // The result is written to the first operand.

  // Null if there is no such attribute of that type.
  template <typename T>
  const T* Find(std::string_view key) const {
    for (const auto& [name, attribute] : attributes) {
      if (name == key) return std::get_if<T>(&attribute);
    }
    return nullptr;
  }
  // For the attributes that docs/contributors/sir.md promises.
  template <typename T>
  T Get(std::string_view key) const {
    const T* found = Find<T>(key);
    return found != nullptr ? *found : T{};
  }
};

}  // namespace sotd::sir
