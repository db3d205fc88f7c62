#include "translator/simulator/objects/classes.h"

#include <algorithm>
#include <array>

#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"

namespace sotd::simulator {
namespace {

constexpr int64_t kImmutableTypeFlag = 1 << 8;

Handle HandleOfClass(Heap& heap, Value type) {
  type = heap.Open(type);
  if (type->source) return type->source->handle;
  const Constant* name = heap.As<Constant>(type);
  if (name == nullptr) Refuse(Reason::kRaises, "not a class");
  return heap.facts().unguarded().Intern(*name);
}

// Whether the simulation has set or deleted this attribute of any class.
bool IsPendingClassAttribute(Heap& heap, std::string_view name) {
  return std::ranges::any_of(heap.written(), [&](Value object) {
    const Table* table = heap.AsTable(object);
    return table != nullptr && table->owner != nullptr && Mentions(*table, name) &&
           IsA(heap, table->owner, "type");
  });
}

}  // namespace

bool IsImmutableType(Heap& heap, Value type) {
  if (heap.NameOf(type).empty()) return false;
  Knowledge& knowledge = heap.facts().unguarded();
  const Handle flags = knowledge.Field(HandleOfClass(heap, type), "type.__flags__");
  const Constant* constant = flags == kNothing ? nullptr : knowledge.ConstantOf(flags);
  const int64_t* bits = constant == nullptr ? nullptr : constant->As<int64_t>();
  return bits != nullptr && (*bits & kImmutableTypeFlag) != 0;
}

Value Lookup(Heap& heap, Value type, std::string_view name) {
  const Constant key = Constant::Text(std::string(name));
  const Handle handle = HandleOfClass(heap, type);
  if (IsImmutableType(heap, type)) {
    Knowledge& knowledge = heap.facts().unguarded();
    const Handle found = knowledge.Find(Read::kLookup, {handle}, knowledge.Intern(key));
    if (found == kNothing) return nullptr;
    if (const Constant* constant = knowledge.ConstantOf(found)) return heap.Make(*constant);
  } else if (IsPendingClassAttribute(heap, name)) {
    return LookupAfter(heap, type, nullptr, name);
  }
  return heap.Import(heap.facts().Follow(Read::kLookup, {*heap.Locate(heap.Open(type))}, key));
}

Value LookupAfter(Heap& heap, Value type, Value after, std::string_view name) {
  const Values mro = ItemsOf(heap, heap.GetField(type, "type.__mro__"));
  auto base = mro.begin();
  if (after != nullptr) {
    base = std::ranges::find_if(mro, [&](Value other) { return heap.Is(other, after); });
    if (base == mro.end()) Refuse(Reason::kRaises, "super() of an unrelated class");
    ++base;
  }
  for (; base != mro.end(); ++base) {
    const Value dict = heap.DictOf(*base);
    if (const Value found = Find(heap, dict, heap.Text(std::string(name)))) return found;
  }
  return nullptr;
}

bool IsSubtype(Heap& heap, Value type, Value base) {
  type = heap.Open(type);
  base = heap.Open(base);
  if (type == base || base == heap.Named("object")) return true;
  const Handles handles = {HandleOfClass(heap, type), HandleOfClass(heap, base)};
  if (!heap.NameOf(type).empty() && !heap.NameOf(base).empty()) {
    Knowledge& knowledge = heap.facts().unguarded();
    const Handle outcome = knowledge.Find(Read::kSubtype, handles);
    const Constant* constant = outcome == kNothing ? nullptr : knowledge.ConstantOf(outcome);
    return constant != nullptr && *constant == Constant::Bool(true);
  }
  return heap.facts().Holds(Read::kSubtype, {*heap.Locate(type), *heap.Locate(base)});
}

const std::string& NativeBaseOf(Heap& heap, Value type) {
  static constexpr std::array<std::string_view, 9> kBases = {
      "list", "tuple", "dict", "set", "frozenset", "int", "float", "str", "Tensor"};
  Knowledge& knowledge = heap.facts().unguarded();
  for (const Handle handle : knowledge.MroOf(HandleOfClass(heap, type))) {
    const Constant* constant = knowledge.ConstantOf(handle);
    const auto* named = constant == nullptr ? nullptr : constant->As<Constant::Named>();
    // Having no such base needs no guard: the base's methods would show in the lookups.
    if (named != nullptr && std::ranges::find(kBases, named->name) != kBases.end() &&
        IsSubtype(heap, type, heap.Named(named->name))) {
      return named->name;
    }
  }
  return heap.NameOf(heap.None());
}

const std::string& AllocatorOf(Heap& heap, Value type) {
  Knowledge& knowledge = heap.facts().unguarded();
  for (const Handle handle : knowledge.MroOf(HandleOfClass(heap, type))) {
    const Constant* base = knowledge.ConstantOf(handle);
    if (base != nullptr && IsSubtype(heap, type, heap.Make(*base))) {
      const Value allocator = Lookup(heap, heap.Make(*base), "__new__");
      if (allocator != nullptr) return heap.NameOf(allocator);
    }
  }
  Refuse(Reason::kRaises, "a class that has no instances");
}

std::string DescribeType(Heap& heap, Value value) {
  const std::string& name = heap.TypeNameOf(value);
  return name.empty() ? "an instance of a Python class" : name;
}

}  // namespace sotd::simulator
