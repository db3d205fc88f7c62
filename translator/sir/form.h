#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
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
  ValueId id() const { return value.value(); }  // Of a tensor.
  bool is_absent() const { return !value && !size && constant.Is<Constant::None>(); }
};

using Ints = std::vector<int64_t>;

// What SIR itself must know of a form. translator/ops has the table of them.
struct FormDefinition {
  std::string_view name;
  const std::type_info* attributes;                   // `void` if it has none.
  std::vector<std::string> (*show)(const std::any&);  // Those, for a dump.
};

// What a call computes, however it was spelled.
struct Form {
  const FormDefinition* definition = nullptr;  // Null if only replay can run the op.
  std::vector<Operand> operands;
  std::any attributes;
  bool in_place = false;     // The result is written to the first operand.
  std::string_view refusal;  // Why this call has no form, though others of its leaf do. A literal.

  bool exists() const { return definition != nullptr; }
  bool FitsItsDefinition() const {
    return !exists() || attributes.type() == *definition->attributes;
  }
  // The attributes, which must be of the type that the definition names.
  template <typename Attributes>
  const Attributes& as() const {
    return std::any_cast<const Attributes&>(attributes);
  }
};

}  // namespace sotd::sir
