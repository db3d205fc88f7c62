#include "translator/simulator/objects/table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"

namespace sotd::simulator {
namespace {

// Keys that Python calls equal have one `id`.
struct TableKey {
  std::string id;
  std::optional<Constant> constant;  // What the worker can look up without running Python code.
};

TableKey KeyOfConstant(const Constant& constant) {
  if (const bool* flag = constant.As<bool>()) return {Constant::Int(*flag ? 1 : 0).Key(), constant};
  if (const double* real = constant.As<double>()) {
    if (std::isnan(*real) || std::abs(*real) > 9e18) Refuse(Reason::kHashing, constant.ToString());
    if (*real == std::trunc(*real))
      return {Constant::Int(static_cast<int64_t>(*real)).Key(), constant};
  }
  if (constant.Is<Constant::Complex>()) Refuse(Reason::kHashing, constant.ToString());
  return {constant.Key(), constant};
}

TableKey KeyFor(Heap& heap, Value key, int& depth) {
  const Nesting nesting(depth, 32);
  key = heap.Open(IsNumpyScalar(heap.TypeNameOf(key)) ? Unwrapped(heap, key) : key);
  if (key->type == nullptr) {
    if (!heap.NameOf(key).empty()) heap.NoteIdentity(key);
    return KeyOfConstant(*heap.ConstantOf(key));
  }
  if (heap.IsNone(Present(Lookup(heap, key->type, "__hash__"))))
    Refuse(Reason::kRaises, "unhashable");
  const std::string& equality = heap.NameOf(Present(Lookup(heap, key->type, "__eq__")));
  const std::string& hash = heap.NameOf(Lookup(heap, key->type, "__hash__"));
  // Keys that compare by identity. A new object with a `__hash__` in Python is not among them: the
  // script may insert it before it has set the attributes that the hash reads. A tensor is: it
  // hashes by its address, so its `__eq__` never runs.
  if (equality == "object.__eq__" ? key->source || !hash.empty()
                                  : heap.As<Tensor>(key) != nullptr) {
    heap.NoteIdentity(key);
    return {absl::StrCat("@", reinterpret_cast<uintptr_t>(key), ";")};
  }
  if (const Constant* constant = heap.ConstantOf(key);
      constant != nullptr && !equality.empty() && !hash.empty()) {
    return KeyOfConstant(*constant);
  }
  if (equality != "tuple.__eq__" || hash != "tuple.__hash__") {
    Refuse(Reason::kHashing, DescribeType(heap, key) + " as a key");
  }
  TableKey tuple = {"("};
  std::vector<Constant> constants;
  const Values items = ItemsOf(heap, key);
  heap.Spend(std::ssize(items));
  for (const Value item : items) {
    TableKey part = KeyFor(heap, item, depth);
    tuple.id += part.id;
    if (part.constant) constants.push_back(*std::move(part.constant));
  }
  tuple.id += ")";
  if (constants.size() == items.size()) tuple.constant = Constant::TupleOf(std::move(constants));
  return tuple;
}

// Whether Python may use one object for several equal values.
bool MayBeShared(Heap& heap, Value value) {
  return heap.IsScalar(value) || heap.TypeNameOf(value) == "tuple" ||
         heap.TypeNameOf(value) == "frozenset";
}

TableKey KeyFor(Heap& heap, Value key) {
  if (const Value object = AddressIn(key)) {
    if (!MayBeShared(heap, object)) heap.NoteIdentity(object);
    return {absl::StrCat("#", reinterpret_cast<uintptr_t>(heap.Open(object)))};
  }
  int depth = 0;
  return KeyFor(heap, key, depth);
}

Table::Entry& AddEntry(Table& table, Table::Entry entry) {
  table.index[entry.id] = table.entries.size();
  return table.entries.emplace_back(std::move(entry));
}

// Whether the worker's table has this very key, and finds it by its address.
bool HoldsByAddress(Heap& heap, Value table, Value key) {
  if (AddressIn(key) != nullptr) return false;
  key = heap.Open(key);
  if (!key->source || heap.NameOf(Lookup(heap, key->type, "__hash__")) != "object.__hash__")
    return false;
  const Knowledge::Listing* listing =
      heap.facts().unguarded().ListingOf(heap.Open(table)->source->handle);
  return listing != nullptr && std::ranges::count(listing->keys, key->source->handle) > 0;
}

// The item of one of the worker's tables, by a key that the guards find in each call.
Value ItemByOperand(Heap& heap, Value table, Value key) {
  return heap.FromFact(
      heap.facts().Follow(Read::kItem, {*heap.Open(table)->source, *heap.Open(key)->source}));
}

// The key's latest entry, which for an absent key has no value.
Table::Entry& EntryFor(Heap& heap, Value value, Value key) {
  Table& table = TableOf(heap, value);
  // The worker's table may hold real addresses, which a simulated `id()` cannot be compared with.
  // Opening such a key refuses it.
  if (heap.Open(value)->source && AddressIn(key) != nullptr) heap.Open(key);
  TableKey identity = KeyFor(heap, key);
  if (!identity.constant && !table.is_loaded && !table.index.contains(identity.id) &&
      !HoldsByAddress(heap, value, key)) {
    LoadTable(heap, value);
  }
  if (const auto known = table.index.find(identity.id); known != table.index.end()) {
    return table.entries[known->second];
  }
  Value original = nullptr;
  if (!table.is_loaded) {
    original = identity.constant
                   ? heap.FromFact(heap.facts().Follow(Read::kItem, {*heap.Open(value)->source},
                                                       *identity.constant))
                   : ItemByOperand(heap, value, key);
  }
  return AddEntry(table, {key, original, original, std::move(identity.id)});
}

// Guards the size and each member, and not the order, which differs from process to process.
bool LoadSetOfStrings(Heap& heap, Value set) {
  Knowledge& knowledge = heap.facts().unguarded();
  const Knowledge::Listing* listing = knowledge.ListingOf(heap.Open(set)->source->handle);
  if (listing == nullptr) return false;
  std::map<std::string, const Constant*> members;
  for (const Handle handle : listing->keys) {
    const Constant* member = knowledge.ConstantOf(handle);
    // Only for strings: `1 in s` would also pass for a set that holds True.
    if (member == nullptr || !member->Is<Constant::Str>()) return false;
    members[member->Key()] = member;
  }
  heap.Spend(IntOf(heap, OriginalSize(heap, set)));
  for (const auto& [key, member] : members) EntryFor(heap, set, heap.Make(*member));
  return true;
}

}  // namespace

Table& TableOf(Heap& heap, Value value) {
  Table* table = heap.AsTable(value);
  if (table == nullptr) Refuse(Reason::kRaises, DescribeType(heap, value) + " is no dict or set");
  return *table;
}

Value Find(Heap& heap, Value table, Value key) {
  // A string that varies, such as a parameter's name, stays a symbol.
  if (IsTextSymbol(key) && heap.AsTable(table) != nullptr && heap.Open(table)->source &&
      !heap.Open(table)->is_written) {
    return ItemByOperand(heap, table, key);
  }
  return EntryFor(heap, table, key).value;
}

void Insert(Heap& heap, Value value, Value key, Value item) {
  if (AddressIn(key) != nullptr && MayBeShared(heap, AddressIn(key))) heap.Open(key);
  Table::Entry& entry = EntryFor(heap, value, key);
  Table& table = TableOf(heap, value);
  if (entry.value == nullptr) {
    AddEntry(table, {key, item, nullptr, entry.id});
    ++table.growth;
    ++table.key_changes;
    if (table.is_set) table.history.calls.push_back({"set.add", {key}});
  } else if (table.is_set || entry.value == item) {
    return;
  } else {
    if (entry.value == entry.original) heap.NoteRelease(entry.original);
    entry.value = item;
  }
  heap.NoteWrite(value);
}

Value Remove(Heap& heap, Value value, Value key) {
  Table::Entry& entry = EntryFor(heap, value, key);
  if (entry.value == nullptr) return nullptr;
  Table& table = TableOf(heap, value);
  if (entry.original != nullptr) heap.NoteRelease(entry.key);
  if (entry.value == entry.original && !table.is_set) heap.NoteRelease(entry.original);
  if (table.is_set) table.history.calls.push_back({"set.discard", {key}});
  --table.growth;
  ++table.key_changes;
  heap.NoteWrite(value);
  return std::exchange(entry.value, nullptr);
}

void MoveToBack(Heap& heap, Value value, Value key) {
  Table& table = LoadTable(heap, value);
  Table::Entry& entry = EntryFor(heap, value, key);
  Table::Entry moved = entry;
  entry.value = nullptr;
  entry.has_moved_on = moved.has_moved_here = true;
  AddEntry(table, std::move(moved));
  ++table.key_changes;
  heap.NoteWrite(value);
}

Value SizeOfTable(Heap& heap, Value value) {
  const int64_t growth = TableOf(heap, value).growth;
  return heap.Open(value)->source ? Plus(heap, OriginalSize(heap, value), growth)
                                  : heap.Int(growth);
}

Table& LoadTable(Heap& heap, Value value) {
  Table& table = TableOf(heap, value);
  if (table.is_set && !table.is_loaded) table.is_loaded = LoadSetOfStrings(heap, value);
  if (table.is_loaded) return table;
  const Fact source = *heap.Open(value)->source;
  Facts& facts = heap.facts();
  const Value key_tuple = heap.FromFact(facts.Follow(Read::kKeys, {source}));
  if (key_tuple == nullptr) Refuse(Reason::kNativeCall, "a table that cannot be listed");
  const Values keys = ItemsOf(heap, key_tuple);
  heap.Spend(std::ssize(keys));

  // The worker's keys come first, then those that the simulation added.
  std::vector<Table::Entry> earlier = std::exchange(table.entries, {});
  absl::flat_hash_map<std::string, const Table::Entry*> originals;
  for (const Table::Entry& entry : earlier) {
    if (entry.original != nullptr) originals[entry.id] = &entry;
  }
  table.index.clear();
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    TableKey identity = KeyFor(heap, keys[i]);
    if (const auto known = originals.find(identity.id); known != originals.end()) {
      AddEntry(table, *known->second).key = keys[i];
      continue;
    }
    const Value item =
        identity.constant
            ? heap.FromFact(facts.Follow(Read::kItem, {source}, *identity.constant))
            : ItemAt(heap, Present(heap.FromFact(facts.Follow(Read::kValues, {source}))), i);
    AddEntry(table, {keys[i], Present(item), item, std::move(identity.id)});
  }
  for (const Table::Entry& entry : earlier) {
    if (entry.original == nullptr && entry.value != nullptr) AddEntry(table, entry);
  }
  table.is_loaded = true;
  return table;
}

std::vector<std::pair<Value, Value>> EntriesOf(Heap& heap, Value table) {
  const std::vector<Table::Entry>& all = LoadTable(heap, table).entries;
  heap.Spend(std::ssize(all));
  std::vector<std::pair<Value, Value>> entries;
  for (const Table::Entry& entry : all) {
    if (entry.value != nullptr) entries.emplace_back(entry.key, entry.value);
  }
  return entries;
}

bool Mentions(const Table& table, std::string_view key) {
  return table.index.contains(Constant::Text(std::string(key)).Key());
}

}  // namespace sotd::simulator
