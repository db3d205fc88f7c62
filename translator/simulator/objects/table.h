#pragma once

// The storage of dicts and sets. Each function refuses an object of another kind, and a key whose
// equality is up to Python code. A set holds True under each of its items.

#include <string_view>
#include <utility>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

Table& TableOf(Heap& heap, Value value);

// These guard one key of the worker's table, and leave the others free.
Value Find(Heap& heap, Value table, Value key);  // Null if it is absent.
void Insert(Heap& heap, Value value, Value key, Value item);
Value Remove(Heap& heap, Value value, Value key);  // The value that it had, or null.
// For an OrderedDict that has the key.
void MoveToBack(Heap& heap, Value value, Value key);
Value SizeOfTable(Heap& heap, Value value);

// Guards all keys, and their order.
Table& LoadTable(Heap& heap, Value value);
std::vector<std::pair<Value, Value>> EntriesOf(Heap& heap, Value table);

// Whether the simulation has looked for this string in the table.
bool Mentions(const Table& table, std::string_view key);

}  // namespace sotd::simulator
