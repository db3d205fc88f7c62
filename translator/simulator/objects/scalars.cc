#include "translator/simulator/objects/scalars.h"

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/errors.h"
#include "translator/simulator/objects/sequence.h"

namespace sotd::simulator {
namespace {

std::optional<Constant> ToConstantWithin(Heap& heap, Value value, int& depth) {
  const Nesting nesting(depth, 32);  // Protobuf parses 100 levels; each tuple takes two.
  if (const Constant* constant = heap.ConstantOf(value)) return *constant;
  const std::string& type = heap.TypeNameOf(value);
  Values parts;
  if (type == "tuple") {
    parts = ItemsOf(heap, value);
  } else if (type == "slice") {
    for (const char* bound : {"slice.start", "slice.stop", "slice.step"}) {
      parts.push_back(heap.GetField(value, bound));
    }
  } else {
    return std::nullopt;
  }
  heap.Spend(std::ssize(parts));
  std::vector<Constant> items;
  for (const Value part : parts) {
    std::optional<Constant> item = ToConstantWithin(heap, part, depth);
    if (!item || (heap.ConstantOf(part) != nullptr && heap.Open(part)->type != nullptr)) {
      return std::nullopt;  // The function might call the methods of a subclass.
    }
    items.push_back(*std::move(item));
  }
  return type == "tuple" ? Constant::TupleOf(std::move(items))
                         : Constant(Constant::Slice{std::move(items)});
}

// A copy of a result that the worker computed from constants.
Value Adopt(Heap& heap, Handle handle, const std::string& callee, int& depth) {
  const Nesting nesting(depth);
  if (handle == kNothing) Refuse(Reason::kRaises, callee);
  Knowledge& knowledge = heap.facts().unguarded();
  if (const Constant* constant = knowledge.ConstantOf(handle)) return heap.Make(*constant);
  const Constant* type = knowledge.ConstantOf(knowledge.Find(Read::kType, {handle}));
  const bool is_list = type != nullptr && *type == Constant::Name("list");
  const bool is_tuple = type != nullptr && *type == Constant::Name("tuple");
  const Knowledge::Listing* listing = is_list || is_tuple ? knowledge.ListingOf(handle) : nullptr;
  if (listing == nullptr) Refuse(Reason::kNativeCall, callee);
  heap.Spend(std::ssize(listing->values));
  Values items;
  for (const Handle item : listing->values) items.push_back(Adopt(heap, item, callee, depth));
  return is_list ? heap.List(std::move(items)) : heap.Tuple(std::move(items));
}

Constant KeywordsKey(const std::vector<std::string>& keywords) {
  std::vector<Constant> names;
  names.reserve(keywords.size());
  for (const std::string& keyword : keywords) names.push_back(Constant::Text(keyword));
  return names.empty() ? Constant() : Constant::TupleOf(std::move(names));
}

Constant ConstantArgument(Heap& heap, Value argument, const std::string& callee) {
  std::optional<Constant> constant = ToConstant(heap, argument);
  if (!constant) Refuse(Reason::kNativeArguments, callee + " of " + DescribeType(heap, argument));
  return *std::move(constant);
}

// Raises what a pure function does when it is given these arguments.
[[noreturn]] void RaiseErrorOf(Heap& heap, const std::string& callee, const Values& arguments,
                               const std::vector<std::string>& keywords) {
  const std::string ask = helpers::queries::kErrorOf;
  if (callee == ask) Refuse(Reason::kRaises);
  Values all = arguments;
  all.insert(all.begin(), heap.Named(callee));
  const std::string& type = heap.NameOf(Fold(heap, ask, all, keywords));
  if (type.empty()) Refuse(Reason::kRaises, callee);
  Raise(heap, type);
}

bool NamesAccelerator(const Constant& constant) {
  if (const auto* tuple = constant.As<Constant::Tuple>())
    return std::ranges::any_of(tuple->items, NamesAccelerator);
  const auto* named = constant.As<Constant::Named>();
  return named != nullptr && named->name.find("Place.") != std::string::npos &&
         named->name.find(':') != std::string::npos;
}

// An accelerator's name means another device in each rank, so the guards must ask for its number.
bool MayTellDeviceNumber(Heap& heap, std::string_view callee, const Values& arguments) {
  const bool hides_it = callee.ends_with("_place") || callee.ends_with("_type") ||
                        callee.ends_with("._equals") || callee.ends_with("__eq__");
  return !hides_it && std::ranges::any_of(arguments, [&](Value argument) {
    return NamesAccelerator(ConstantArgument(heap, argument, std::string(callee)));
  });
}

}  // namespace

std::optional<Constant> ToConstant(Heap& heap, Value value) {
  int depth = 0;
  return ToConstantWithin(heap, value, depth);
}

Value AddressIn(Value value) {
  const auto* unknown = std::get_if<Unknowable>(&value->storage);
  return unknown == nullptr ? nullptr : unknown->address_of;
}

bool IsTextSymbol(Value value) {
  const auto* symbol = std::get_if<Symbol>(&value->storage);
  return symbol != nullptr && symbol->hint.Is<Constant::Str>();
}

int64_t IntOf(Heap& heap, Value value) {
  const Constant* constant = heap.ConstantOf(Unwrapped(heap, value));
  if (constant != nullptr && constant->Is<bool>()) return *constant->As<bool>() ? 1 : 0;
  if (constant != nullptr && constant->Is<int64_t>()) return *constant->As<int64_t>();
  Refuse(Reason::kNativeArguments,
         DescribeType(heap, value) + " where an int of 64 bits is needed");
}

const std::string& TextOf(Heap& heap, Value value) {
  const Constant* constant = heap.ConstantOf(value);
  const auto* text = constant == nullptr ? nullptr : constant->As<Constant::Str>();
  if (text == nullptr) Refuse(Reason::kRaises, DescribeType(heap, value) + " is no string");
  return text->utf8;
}

Value Fold(Heap& heap, const std::string& callee, const Values& arguments,
           const std::vector<std::string>& keywords) {
  Facts& facts = heap.facts();
  Knowledge& knowledge = facts.unguarded();
  const Constant key = KeywordsKey(keywords);
  if (std::ranges::any_of(arguments, [&](Value a) { return heap.As<Symbol>(a) != nullptr; })) {
    Operands operands = {facts.Literal(Constant::Name(callee))};
    for (const Value argument : arguments) {
      operands.push_back(heap.As<Symbol>(argument) != nullptr
                             ? *heap.Locate(argument)
                             : facts.Literal(ConstantArgument(heap, argument, callee)));
    }
    const std::optional<Fact> result = facts.Follow(Read::kCall, operands, key);
    if (!result) RaiseErrorOf(heap, callee, arguments, keywords);
    const Constant* hint = knowledge.ConstantOf(result->handle);
    const bool is_fixed =
        hint == nullptr || hint->Is<Constant::Named>() || hint->Is<Constant::None>();
    if (!is_fixed) {
      const Value value = heap.NewSymbol(*result);
      Symbol& symbol = *heap.As<Symbol>(value);
      symbol.callee = heap.Named(callee);
      symbol.arguments = arguments;
      return value;
    }
    // Equal calls share one guard node, but must not share one list.
    const Value value = heap.FromFact(*result);
    return heap.TypeNameOf(value) == "list" ? heap.List(ItemsOf(heap, value)) : value;
  }
  if (MayTellDeviceNumber(heap, callee, arguments) && keywords.empty()) {
    const Value told = Query(heap, callee, arguments);
    heap.ExpectToVary(told);
    return heap.TypeNameOf(told) == "str" ? heap.NewSymbol(*heap.Locate(told)) : told;
  }
  Handles operands = {knowledge.Intern(Constant::Name(callee))};
  for (const Value argument : arguments) {
    operands.push_back(knowledge.Intern(ConstantArgument(heap, argument, callee)));
  }
  int depth = 0;
  const Handle key_handle = keywords.empty() ? kNothing : knowledge.Intern(key);
  const Handle result = knowledge.Find(Read::kCall, operands, key_handle);
  if (result == kNothing) RaiseErrorOf(heap, callee, arguments, keywords);
  const Value value = Adopt(heap, result, callee, depth);
  if (callee == "_operator.add" && heap.TypeNameOf(value) == "str") {
    value->is_concatenation =
        !TextOf(heap, arguments[0]).empty() && !TextOf(heap, arguments[1]).empty();
  }
  return value;
}

Value Query(Heap& heap, const std::string& callee, const Values& arguments) {
  Operands operands = {heap.facts().Literal(Constant::Name(callee))};
  for (const Value argument : arguments) {
    const Value object = heap.Open(argument);
    operands.push_back(object->source && object->type != nullptr
                           ? *object->source
                           : heap.facts().Literal(ConstantArgument(heap, object, callee)));
  }
  const std::optional<Fact> result = heap.facts().Follow(Read::kCall, operands);
  if (!result) Refuse(Reason::kRaises, callee);
  return heap.FromFact(*result);
}

Value Unwrapped(Heap& heap, Value value) {
  const Wrapped* wrapped = heap.As<Wrapped>(value);
  return wrapped == nullptr ? value : wrapped->number;
}

Value Plus(Heap& heap, Value number, int64_t addend) {
  return addend == 0 ? number : Fold(heap, "_operator.add", {number, heap.Int(addend)});
}

Value ItemAtSymbol(Heap& heap, const std::string& getter, Value container, Value key) {
  container = heap.Open(container);
  if (!container->source || container->is_written || heap.As<Symbol>(key) == nullptr)
    return nullptr;
  Facts& facts = heap.facts();
  return heap.FromFact(facts.Follow(
      Read::kCall, {facts.Literal(Constant::Name(getter)), *container->source, *heap.Locate(key)}));
}

Value OriginalSize(Heap& heap, Value container) {
  return Present(
      heap.FromFact(heap.facts().Follow(Read::kLength, {*heap.Open(container)->source})));
}

Value Present(Value value) {
  if (value == nullptr) Refuse(Reason::kRaises);
  return value;
}

}  // namespace sotd::simulator
