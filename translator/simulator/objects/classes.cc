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
  if (name.starts_with("__")) return false;  // Setting a special one is refused.
  return std::ranges::any_of(heap.written_class_dicts(),
                             [&](Value dict) { return Mentions(TableOf(heap, dict), name); });
}

ClassMemo& MemoOf(Heap& heap, Value type) {
  std::unique_ptr<ClassMemo>& memo = heap.Open(type)->class_memo;
  if (!memo) memo = std::make_unique<ClassMemo>();
  return *memo;
}

bool ReadImmutability(Heap& heap, Value type) {
  Knowledge& knowledge = heap.facts().unguarded();
  const Handle flags = knowledge.Field(HandleOfClass(heap, type), "type.__flags__");
  const Constant* constant = flags == kNothing ? nullptr : knowledge.ConstantOf(flags);
  const int64_t* bits = constant == nullptr ? nullptr : constant->As<int64_t>();
  return bits != nullptr && (*bits & kImmutableTypeFlag) != 0;
}

Value ReadLookup(Heap& heap, Value type, std::string_view name) {
  const Constant key = Constant::Text(std::string(name));
  const Handle handle = HandleOfClass(heap, type);
  if (IsImmutableType(heap, type)) {
    Knowledge& knowledge = heap.facts().unguarded();
    const Handle found = knowledge.Find(Read::kLookup, {handle}, knowledge.Intern(key));
    if (found == kNothing) return nullptr;
    if (const Constant* constant = knowledge.ConstantOf(found)) return heap.Make(*constant);
  }
  return heap.FromFact(heap.facts().Follow(Read::kLookup, {*heap.Locate(heap.Open(type))}, key));
}

bool ReadSubtype(Heap& heap, Value type, Value base) {
  const Handles handles = {HandleOfClass(heap, type), HandleOfClass(heap, base)};
  if (heap.NameOf(type).empty() || heap.NameOf(base).empty()) {
    return heap.facts().Holds(Read::kSubtype, {*heap.Locate(type), *heap.Locate(base)});
  }
  return heap.facts().unguarded().IsTrue(Read::kSubtype, handles);
}

}  // namespace

bool IsImmutableType(Heap& heap, Value type) {
  std::optional<bool>& known = MemoOf(heap, type).is_immutable;
  if (!known) known = !heap.NameOf(type).empty() && ReadImmutability(heap, type);
  return *known;
}

Value Lookup(Heap& heap, Value type, std::string_view name) {
  if (const Class* made = heap.As<Class>(type)) {
    const Value own = Find(heap, heap.DictOf(type), heap.Text(std::string(name)));
    const Value found = own != nullptr ? own : Lookup(heap, made->base, name);
    // The real class has descriptors for these, which `type` adds and the simulation lacks.
    if (found == nullptr && (name == "__dict__" || name == "__weakref__"))
      Refuse(Reason::kUnsupportedCode, std::string(name) + " of a new class");
    return found;
  }
  if (IsPendingClassAttribute(heap, name)) return LookupAfter(heap, type, nullptr, name);
  auto& lookups = MemoOf(heap, type).lookups;
  const auto known = lookups.find(absl::string_view(name.data(), name.size()));
  if (known != lookups.end()) return known->second;
  const Value found = ReadLookup(heap, type, name);
  return lookups[std::string(name)] = found;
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
  if (const Class* made = heap.As<Class>(type)) return IsSubtype(heap, made->base, base);
  if (heap.As<Class>(base) != nullptr) return false;
  auto& bases = MemoOf(heap, type).bases;
  if (const auto known = bases.find(base); known != bases.end()) return known->second;
  const bool is_subtype = ReadSubtype(heap, type, base);
  return bases[base] = is_subtype;
}

Value ExistingBaseOf(Heap& heap, Value type) {
  while (const Class* made = heap.As<Class>(type)) type = made->base;
  return type;
}

const std::string& NativeBaseOf(Heap& heap, Value type) {
  type = ExistingBaseOf(heap, type);
  static constexpr std::array<std::string_view, 10> kBases = {
      "collections.deque", "list", "tuple", "dict", "set",
      "frozenset",         "int",  "float", "str",  "Tensor"};
  Knowledge& knowledge = heap.facts().unguarded();
  for (const Handle handle : knowledge.MroOf(HandleOfClass(heap, type))) {
    const Constant* constant = knowledge.ConstantOf(handle);
    const auto* named = constant == nullptr ? nullptr : constant->As<Constant::Named>();
    // The lack of such a base needs no guard: gaining one would change the guarded lookups.
    if (named != nullptr && std::ranges::find(kBases, named->name) != kBases.end() &&
        IsSubtype(heap, type, heap.Named(named->name))) {
      return named->name;
    }
  }
  return heap.NameOf(heap.None());
}

const std::string& AllocatorOf(Heap& heap, Value type) {
  type = ExistingBaseOf(heap, type);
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

bool IsNumpyScalar(std::string_view type) {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"bool", "bool_", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
       "float16", "float32", "float64"});
  constexpr std::string_view kModule = "numpy.";
  return type.starts_with(kModule) &&
         std::ranges::find(kKinds, type.substr(kModule.size())) != kKinds.end();
}

std::string DescribeType(Heap& heap, Value value) {
  const std::string& name = heap.TypeNameOf(value);
  return name.empty() ? "an instance of a Python class" : name;
}

}  // namespace sotd::simulator
