#pragma once

// Numbers and strings, and pure native functions of them.

#include <optional>
#include <string>
#include <vector>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

// The value of a constant, or of a tuple or slice of constants. Specializes symbols.
std::optional<Constant> ToConstant(Heap& heap, Value value);

// The object whose `id()` the value is, or null.
Value AddressIn(Value value);

// Whether it is a string that the guards compute. It opens nothing.
bool IsTextSymbol(Value value);

// These specialize a symbol, and refuse a value of another type.
int64_t IntOf(Heap& heap, Value value);
const std::string& TextOf(Heap& heap, Value value);

// The result of a pure native function of constants, with Python's own semantics. It is a symbol if
// an argument is one. Refuses other arguments.
Value Fold(Heap& heap, const std::string& callee, const Values& arguments,
           const std::vector<std::string>& keywords = {});

// The result of a native function that only reads the worker's state. The guards call it too.
Value Query(Heap& heap, const std::string& callee, const Values& arguments);

// The plain number inside a NumPy scalar or the like. Any other value as it is.
Value Unwrapped(Heap& heap, Value value);

Value Plus(Heap& heap, Value number, int64_t addend);

// `container[key]` for one of the worker's containers and a symbolic key, which stays symbolic: the
// guards call `getter` each time. Null if the item is absent, the key is no symbol, or the
// container was written or made by the simulation.
Value ItemAtSymbol(Heap& heap, const std::string& getter, Value container, Value key);

// The length that a container of the worker's had when the call began.
Value OriginalSize(Heap& heap, Value container);

// Returns `value`. Refuses null, for a lookup whose failure the interpreter should raise.
Value Present(Value value);

}  // namespace sotd::simulator
