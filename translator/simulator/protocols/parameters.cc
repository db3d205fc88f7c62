// How the arguments of a call reach the parameters of a Python function.

#include <algorithm>

#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/exceptions.h"

namespace sotd::simulator {
namespace {

Value DefaultOf(Machine& m, const Frame& frame, int parameter) {
  const bytecode::Function& decoded = *frame.decoded;
  const bool is_positional = parameter < decoded.argument_count;
  const Value defaults = m.GetField(
      frame.function, is_positional ? "function.__defaults__" : "function.__kwdefaults__");
  if (m.IsNone(defaults)) return nullptr;
  return is_positional ? ItemAt(m, defaults, parameter - decoded.argument_count)
                       : Find(m, defaults, m.Text(decoded.slots[parameter].name));
}

}  // namespace

void BindParameters(Machine& m, Frame& frame, const Arguments& arguments) {
  const bytecode::Function& decoded = *frame.decoded;
  const auto positional = static_cast<size_t>(decoded.argument_count);
  const int named = decoded.argument_count + decoded.keyword_only_count;
  std::copy_n(arguments.values.begin(), std::min(arguments.size(), positional),
              frame.slots.begin());

  int next_slot = named;
  if ((decoded.flags & bytecode::kVarArgs) != 0) {
    frame.slots[next_slot++] = m.Tuple(arguments.From(positional));
  } else if (arguments.size() > positional) {
    Raise(m, "TypeError");
  }
  Value other_keywords = nullptr;
  if ((decoded.flags & bytecode::kVarKeywords) != 0) {
    other_keywords = frame.slots[next_slot] = m.Dict();
  }

  for (size_t i = 0; i < arguments.keywords.size(); ++i) {
    const std::string& keyword = arguments.keywords[i];
    const Value value = arguments.values[arguments.size() + i];
    int slot = decoded.positional_only_count;
    while (slot < named && decoded.slots[slot].name != keyword) ++slot;
    if (slot < named && frame.slots[slot] == nullptr) {
      frame.slots[slot] = value;
    } else if (slot >= named && other_keywords != nullptr) {
      Insert(m, other_keywords, m.Text(keyword), value);
    } else {
      Raise(m, "TypeError");
    }
  }
  for (int slot = 0; slot < named; ++slot) {
    if (frame.slots[slot] == nullptr) frame.slots[slot] = DefaultOf(m, frame, slot);
    if (frame.slots[slot] == nullptr) Raise(m, "TypeError");
  }
}

}  // namespace sotd::simulator
