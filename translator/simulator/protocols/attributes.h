#pragma once

// Attribute access and descriptors.

#include <string>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

Value GetAttribute(Machine& m, Value object, const std::string& name);
// Null instead of AttributeError.
Value FindAttribute(Machine& m, Value object, const std::string& name);
// A null `value` deletes the attribute.
void SetAttribute(Machine& m, Value object, const std::string& name, Value value);

// What the native `__getattribute__` of that name does. Null if there is no such attribute.
Value NativeGetAttribute(Machine& m, const std::string& slot, Value object,
                         const std::string& name);
// What `object.__setattr__` and `type.__setattr__` do.
void GenericSetAttribute(Machine& m, Value object, const std::string& name, Value value);

// What a class attribute gives when it is read from `instance`, or from the class if that is null.
// Null for an unset slot.
Value Bind(Machine& m, Value descriptor, Value instance, Value type);
bool BindsAsMethod(Machine& m, Value descriptor);
Value NewMethod(Machine& m, Value function, Value self);
bool IsBoundMethod(Machine& m, Value value);

Value NewSuper(Machine& m, Value type, Value self);

bool IsInstance(Machine& m, Value value, Value type);
bool IsSubclass(Machine& m, Value type, Value base);

}  // namespace sotd::simulator
