#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

struct Arguments {
  Values values;  // The positional ones, then one for each keyword.
  std::vector<std::string> keywords;

  size_t size() const { return values.size() - keywords.size(); }  // Of the positional ones.
  // Refuses the call if there is none.
  Value operator[](size_t index) const;
  // Null if it was not passed.
  Value Optional(size_t index) const { return index < size() ? values[index] : nullptr; }
  Value Keyword(std::string_view name) const;
  Value Optional(size_t index, std::string_view name) const;

  Values From(size_t index) const;  // The positional ones from there on.
  Arguments Prepending(Value first) const;
  Arguments DroppingFirst() const;
};

Value Call(Machine& m, Value callee, const Arguments& arguments, Tail tail = Tail::kNo);

// Calls what a class holds, as an attribute of `self`.
Value CallBound(Machine& m, Value descriptor, Value self, const Arguments& arguments,
                Tail tail = Tail::kNo);

// Calls a special method, which is looked up on the type. Null if the type has none.
Value CallSpecial(Machine& m, Value self, std::string_view name, Values arguments = {},
                  Tail tail = Tail::kNo);

// What `type.__call__` does.
Value Construct(Machine& m, Value type, const Arguments& arguments);

// Adds the items of a mapping as keywords.
void AddKeywords(Machine& m, Arguments& arguments, Value mapping);

// Fills the frame's parameters. Refuses a call that would raise TypeError.
void BindParameters(Machine& m, Frame& frame, const Arguments& arguments);

}  // namespace sotd::simulator
