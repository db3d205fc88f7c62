#include "translator/simulator/protocols/exceptions.h"

#include <algorithm>

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/calls.h"

namespace sotd::simulator {

void Raise(Machine& m, std::string_view type, Values arguments) {
  Throw(m, NewException(m, m.Named(type), std::move(arguments)));
}

void RaiseObject(Machine& m, Value exception) {
  if (IsA(m, exception, "type") && IsSubtype(m, exception, m.Named("BaseException"))) {
    exception = Call(m, exception, {});
  }
  exception = m.Open(exception);
  // Raising one of the worker's would write its traceback.
  if (exception->source || !IsA(m, exception, "BaseException")) Refuse(Reason::kRaises);
  Throw(m, exception);
}

Value NewException(Machine& m, Value type, Values arguments) {
  const Value exception = m.New(type);
  m.SetField(exception, m.Named("BaseException.args"), m.Tuple(std::move(arguments)));
  return exception;
}

bool Catches(Machine& m, Value pattern, Value type) {
  const Values classes = m.TypeNameOf(pattern) == "tuple" ? ItemsOf(m, pattern) : Values{pattern};
  for (const Value candidate : classes) {
    if (!IsA(m, candidate, "type") || !IsSubtype(m, candidate, m.Named("BaseException"))) {
      Refuse(Reason::kRaises, "`except` with what is no exception class");
    }
  }
  return std::ranges::any_of(classes, [&](Value base) { return IsSubtype(m, type, base); });
}

bool Matches(Machine& m, const Raised& raised, std::string_view type) {
  return IsA(m, raised.exception, type);
}

}  // namespace sotd::simulator
