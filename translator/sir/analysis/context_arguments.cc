// The half of Context that binds and reads a call's arguments.

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/sir/analysis/context.h"

namespace sotd::sir {
namespace {

using Type = Parameter::Type;

// Most of Paddle's integer attributes have 32 bits.
bool IsSmallInt(const Argument& argument) {
  const int64_t* value = argument.constant.As<int64_t>();
  return value != nullptr && *value >= std::numeric_limits<int32_t>::min() &&
         *value <= std::numeric_limits<int32_t>::max();
}

bool IsSmallSize(const Argument& argument) {
  return argument.kind == Argument::Kind::kSize || IsSmallInt(argument);
}

std::optional<std::string> PlaceOfArgument(const Argument& argument) {
  const auto* named = argument.constant.As<Constant::Named>();
  return named == nullptr ? std::nullopt : PlaceNamed(named->name);
}

// Paddle's Python passes these to many leaves, and they change nothing.
bool IsIdleKeyword(std::string_view keyword, const Argument& argument) {
  if (keyword == "name" && argument.constant.Is<Constant::Str>()) return true;
  return (keyword == "name" || keyword == "out") && argument.is_none();
}

}  // namespace

std::optional<DType> DTypeOf(const Argument& argument) {
  if (const auto* named = argument.constant.As<Constant::Named>()) {
    return named->name.find('.') == std::string::npos ? std::nullopt : DTypeNamed(named->name);
  }
  const auto* text = argument.constant.As<Constant::Str>();
  if (text == nullptr || text->utf8.find('.') != std::string::npos) return std::nullopt;
  return DTypeNamed(text->utf8);
}

absl::Status Context::Bind() {
  const Signature& signature = leaf_->signature;
  const size_t positional = op_.arguments.size() - op_.keywords.size();
  // Layers pass their `name` after the last parameter, and the op ignores it.
  const bool ends_in_name = positional == signature.size() + 1 && !OpName(op_.callee).empty() &&
                            IsIdleKeyword("name", op_.arguments[signature.size()]);
  if (positional > signature.size() && !ends_in_name) return NotSupported("so many arguments");
  bound_.assign(signature.size(), nullptr);
  for (size_t i = 0; i < positional && i < bound_.size(); ++i) bound_[i] = &op_.arguments[i];
  for (size_t i = 0; i < op_.keywords.size(); ++i) {
    const std::string& keyword = op_.keywords[i];
    Argument& argument = op_.arguments[positional + i];
    const bool takes_keywords = !OpName(op_.callee).empty();
    if (takes_keywords && IsIdleKeyword(keyword, argument)) continue;
    const size_t index = IndexOf(keyword);
    if (!takes_keywords || index == signature.size() || bound_[index] != nullptr) {
      return NotSupported(absl::StrCat("the keyword ", keyword));
    }
    bound_[index] = &argument;
  }
  for (size_t i = 0; i < signature.size(); ++i) {
    if (bound_[i] != nullptr) {
      RETURN_IF_ERROR(Accept(signature[i], *bound_[i]));
    } else if (!signature[i].fallback) {
      return NotSupported("a call without " + std::string(signature[i].names[0]));
    }
  }
  return FindPlace();
}

absl::Status Context::Accept(const Parameter& parameter, Argument& argument) {
  if (parameter.takes_none && argument.is_none()) return absl::OkStatus();
  if (parameter.type == Type::kIndex) {
    for (Argument& item : argument.items) {
      if (!IsTensor(item) || TensorOf(item).rank() == 0) ReadSizes(item, false);
    }
  } else if (parameter.type >= Type::kSize) {
    ReadSizes(argument, parameter.type != Type::kSize);
  } else {
    if (parameter.takes_tensor && IsTensor(argument)) {
      ReadSizes(argument, false);
      if (parameter.type != Type::kInt) ReadFloat(argument);
      if (parameter.takes_data && IsTensor(argument)) return absl::OkStatus();
    }
    if (parameter.type > Type::kAny) Specialize(argument);
  }
  if (!Fits(parameter.type, argument)) {
    const std::string name(parameter.names[0]);
    bool holds_tensor = false;
    argument.ForEachValue([&](ValueId id) { holds_tensor |= builder_.is_tensor(id); });
    const bool is_size = parameter.type == Type::kInt || parameter.type == Type::kInts ||
                         parameter.type == Type::kAxes || parameter.type >= Type::kSize;
    return holds_tensor && is_size ? LacksElements(argument, "a tensor gives " + name)
                                   : NotSupported("this kind of " + name);
  }
  if (parameter.type == Type::kData || parameter.type == Type::kWorkspace ||
      parameter.type == Type::kIndex) {
    return absl::OkStatus();
  }
  argument.ForEachValue([&](ValueId id) {
    if (!op_.grad_enabled || !builder_.is_tensor(id) || builder_.meta(id).stop_gradient) return;
    needs_gradient_ = true;
    op_.differentiated.push_back(id);
  });
  return absl::OkStatus();
}

absl::Status Context::LacksElements(const Argument& argument, std::string_view why) {
  argument.ForEachValue([&](ValueId id) {
    if (lacking_ != nullptr && builder_.is_tensor(id) && !ContentsOf(id)) lacking_->push_back(id);
  });
  return {kLacksElements, std::string(why)};
}

bool Context::Fits(Type type, const Argument& argument) const {
  const auto is_tensor = [&](const Argument& item) { return IsTensor(item); };
  switch (type) {
    case Type::kTensor:
    case Type::kData:
    case Type::kWorkspace:
      return IsTensor(argument);
    case Type::kTensors:
      return argument.is_sequence() && !argument.items.empty() &&
             std::ranges::all_of(argument.items, is_tensor);
    case Type::kNumber:
      return NumberType(argument).has_value();
    case Type::kAny:
      return true;
    case Type::kBool:
      return argument.constant.Is<bool>();
    case Type::kInt:
      return IsSmallInt(argument);
    case Type::kFloat:
      return argument.constant.Is<double>() || argument.constant.Is<int64_t>();
    case Type::kInts:
      return argument.is_sequence() && std::ranges::all_of(argument.items, IsSmallInt);
    case Type::kAxes:
      return IsSmallInt(argument) || Fits(Type::kInts, argument);
    case Type::kStr:
      return argument.constant.Is<Constant::Str>();
    case Type::kDType:
      return DTypeOf(argument).has_value();
    case Type::kPlace:
      return PlaceOfArgument(argument).has_value();
    case Type::kSize:
      return IsSmallSize(argument);
    case Type::kSizes:
      return argument.is_sequence() && std::ranges::all_of(argument.items, IsSmallSize);
    case Type::kSomeSizes:
      return IsSmallSize(argument) || Fits(Type::kSizes, argument);
    case Type::kIndex:
      return argument.kind == Argument::Kind::kTuple;
  }
  return false;
}

// A place among the arguments decides. Otherwise Paddle takes tensors from the CPU to the
// accelerator.
absl::Status Context::FindPlace() {
  std::set<std::string> places;
  std::optional<std::string> given;
  for (const Argument& argument : op_.arguments) {
    const std::optional<std::string> place = PlaceOfArgument(argument);
    if (place && !place->starts_with("undefined")) given = place;
    argument.ForEachValue([&](ValueId id) {
      if (builder_.is_tensor(id)) places.insert(builder_.meta(id).place);
    });
  }
  if (places.size() > 1 && !in_place()) places.erase("cpu");
  const bool leaves_accelerator =
      given && !places.empty() && !places.contains(*given) && !places.contains("cpu");
  if ((places.size() > 1 || leaves_accelerator) && (rule().traits & kMoves) == 0)
    return NotSupported("tensors on several devices");
  place_ = given.value_or(places.empty() ? "" : *places.begin());
  if (place_.ends_with("pinned")) return NotSupported("pinned memory");
  return absl::OkStatus();
}

size_t Context::IndexOf(std::string_view name) const {
  const auto found = std::ranges::find_if(leaf_->signature, [&](const Parameter& parameter) {
    return std::ranges::find(parameter.names, name) != parameter.names.end();
  });
  return found - leaf_->signature.begin();
}

const Argument& Context::argument(std::string_view name) const {
  static const Argument& none = *new Argument();
  const size_t index = IndexOf(name);
  if (index == bound_.size()) {
    // Leaves that share a rule may lack a parameter, but a name that all lack is a slip.
    if (!builder_.op_set_->HasParameter(name)) misspelt_ = name;
    return none;
  }
  if (bound_[index] != nullptr) return *bound_[index];
  const std::optional<Argument>& fallback = leaf_->signature[index].fallback;
  return fallback ? *fallback : none;
}

std::vector<Tensor> Context::tensors(std::string_view name) const {
  std::vector<Tensor> tensors;
  for (const Argument& item : argument(name).items) tensors.push_back(TensorOf(item));
  return tensors;
}

bool Context::flag(std::string_view name) const {
  const bool* value = argument(name).constant.As<bool>();
  return value != nullptr && *value;
}

int64_t Context::integer(std::string_view name) const {
  const int64_t* value = argument(name).constant.As<int64_t>();
  return value != nullptr ? *value : 0;
}

double Context::real(std::string_view name) const {
  const double* value = argument(name).constant.As<double>();
  return value != nullptr ? *value : static_cast<double>(integer(name));
}

double Context::single(std::string_view name) const {
  // GCC 12 drops the rounding if it can do two at once.
  const volatile auto rounded = static_cast<float>(real(name));
  return rounded;
}

Ints Context::integers(std::string_view name) const {
  const Argument& given = argument(name);
  if (given.constant.Is<int64_t>()) return {integer(name)};
  Ints values;
  for (const Argument& item : given.items) values.push_back(*item.constant.As<int64_t>());
  return values;
}

Shape Context::sizes(std::string_view name) const {
  if (const std::optional<Size> only = argument(name).AsSize()) return {*only};
  Shape sizes;
  for (const Argument& item : argument(name).items) sizes.push_back(item.AsSize().value_or(0));
  return sizes;
}

std::string_view Context::text(std::string_view name) const {
  const auto* value = argument(name).constant.As<Constant::Str>();
  return value != nullptr ? std::string_view(value->utf8) : std::string_view();
}

DType Context::dtype(std::string_view name) const {
  return DTypeOf(argument(name)).value_or(DType::kFloat32);
}

bool Context::IsTensor(const Argument& argument) const {
  return argument.is_value() && builder_.is_tensor(argument.value);
}

Tensor Context::TensorOf(const Argument& argument) const {
  Tensor tensor{builder_.meta(argument.value), argument.value};
  tensor.MapSizes([&](const Size& size) { return assumptions_.Simplify(size); });
  return tensor;
}

std::optional<ScalarType> Context::NumberType(const Argument& argument) const {
  if (IsTensor(argument)) return std::nullopt;
  if (argument.is_value()) return builder_.values_[argument.value].scalar_type;
  if (argument.constant.Is<bool>()) return ScalarType::kBool;
  if (argument.AsSize()) return ScalarType::kInt;
  if (argument.constant.Is<double>()) return ScalarType::kFloat;
  return std::nullopt;
}

void Context::Specialize(Argument& argument) {
  SpecializeScalars(argument);
  argument.MapSizes([&](const Size& size) { return Size(Fix(size)); });
}

void Context::SpecializeScalars(Argument& argument) {
  for (Argument& item : argument.items) SpecializeScalars(item);
  if (!argument.is_value() || IsTensor(argument)) return;
  specialized_.push_back(argument.value);
  argument = Argument::Of(HintOf(argument.value));
}

void Context::ReadSizes(Argument& argument, bool may_be_list) {
  for (Argument& item : argument.items) ReadSizes(item, false);
  if (!argument.is_value()) return;
  if (!IsTensor(argument)) return Specialize(argument);
  const TensorMeta& meta = builder_.meta(argument.value);
  const std::optional<Shape> contents = ContentsOf(argument.value);
  if (!contents || !IsInteger(meta.dtype) || meta.rank() > 1) return;
  if (may_be_list && meta.rank() == 1 &&
      meta.IsSurelyContiguous()) {  // Paddle ignores strides here.
    argument = Argument::List({});
    for (const Size& size : *contents) argument.items.push_back(Argument::Of(size));
  } else if (!may_be_list && contents->size() == 1) {
    argument = Argument::Of(contents->front());
  }
}

void Context::ReadFloat(Argument& argument) const {
  if (!IsTensor(argument)) return;
  if (const std::optional<double> value = FloatIn(TensorOf(argument)))
    argument = Argument::Of(Constant::Float(*value));
}

std::optional<double> Context::FloatIn(const Tensor& tensor) const {
  const bool is_single = tensor.dtype == DType::kFloat32;
  if ((!is_single && tensor.dtype != DType::kFloat64) || ElementCount(tensor.shape) != 1)
    return std::nullopt;
  std::optional<double> value;
  const std::optional<Shape> contents = ContentsOf(tensor.id);
  if (const double* fill = FillOf(tensor)) {
    value = *fill;
  } else if (contents && contents->front().is_constant() && contents->front() != 0) {
    value = contents->front().hint();  // Contents do not keep the sign of a zero.
  }
  return value && is_single ? static_cast<float>(*value) : value;
}

std::optional<Shape> Context::ContentsOf(ValueId tensor) const {
  std::optional<Shape> contents = builder_.states_[tensor].contents;
  if (!contents) return std::nullopt;
  for (Size& size : *contents) size = assumptions_.Simplify(size);
  return contents;
}

const double* Context::FillOf(const Tensor& tensor) const {
  return builder_.states_[tensor.id].hint.As<double>();
}

}  // namespace sotd::sir
