#pragma once

// What classes hold, and how they are related. Nothing here runs Python code.

#include <string>
#include <string_view>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

// What the class or the first of its bases holds under `name`, unbound. Null if none does.
Value Lookup(Heap& heap, Value type, std::string_view name);

// The same, among the classes that follow `after` in the MRO. With null, among all.
Value LookupAfter(Heap& heap, Value type, Value after, std::string_view name);

bool IsSubtype(Heap& heap, Value type, Value base);
inline bool IsA(Heap& heap, Value value, std::string_view type) {
  return IsSubtype(heap, heap.TypeOf(value), heap.Named(type));
}

// The class itself, or its nearest base that the simulation did not make.
Value ExistingBaseOf(Heap& heap, Value type);

// The native base whose storage the heap models, such as "list" or "Tensor". Empty if it has none.
const std::string& NativeBaseOf(Heap& heap, Value type);

// The `__new__` of its nearest native base, which alone can make an instance: "dict.__new__".
const std::string& AllocatorOf(Heap& heap, Value type);

// Whether nobody can set an attribute of this class, so that no guard need watch it.
bool IsImmutableType(Heap& heap, Value type);

// Whether a type of that name is one of NumPy's bools, ints or floats that Python's can stand for.
bool IsNumpyScalar(std::string_view type);

// The name that a message should give the value's class.
std::string DescribeType(Heap& heap, Value value);

}  // namespace sotd::simulator
