#include "translator/simulator/protocols/callbacks.h"

namespace sotd::simulator {

Value WhileUnchanged(Machine& m, const Values& containers, const std::function<Value()>& body) {
  const auto count_writes = [&] {
    int64_t writes = 0;
    for (const Value container : containers) writes += m.Open(container)->writes;
    return writes;
  };
  const auto check = [&, before = count_writes()] {
    if (count_writes() != before)
      Refuse(Reason::kNativeCall, "a container that a callback changes");
  };
  try {
    const Value result = body();
    check();
    return result;
  } catch (const Raised&) {
    check();
    throw;
  }
}

Value WithoutEffects(Machine& m, const std::string& what, const std::function<Value()>& body) {
  const size_t before = m.Progress();
  try {
    const Value result = body();
    if (m.Progress() != before) Refuse(Reason::kNativeCall, what + " has effects");
    return result;
  } catch (const Raised&) {
    Refuse(Reason::kRaises, what);
  }
}

}  // namespace sotd::simulator
