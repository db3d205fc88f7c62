#pragma once

// Limits on the Python code that a model of a native function calls back. Beyond them, the outcome
// depends on how each version of CPython goes about its work, so it is left to the interpreter.

#include <functional>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// Returns the result of `body`. Refuses if it changes one of the containers.
Value WhileUnchanged(Machine& m, const Values& containers, const std::function<Value()>& body);

// Returns the result of `body`. Refuses if it raises or has any effect, so that it does not matter
// how often CPython would have run it. `what` names it in the report of the break.
Value WithoutEffects(Machine& m, const std::string& what, const std::function<Value()>& body);

}  // namespace sotd::simulator
