#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "translator/simulator/objects/object.h"

namespace sotd::simulator {

class Machine;

// Draws from the generators of `random` and `numpy.random`. The guards foresee each, so a number is
// a symbol, and the script makes them; see client_py/sotd/_runtime/draws.py.
class Draws {
 public:
  void Forbid() { is_forbidden_ = true; }

  // Calls the method of that name. `keywords` name the last arguments.
  Value Draw(Machine& m, Value generator, const std::string& method, const Values& arguments,
             const std::vector<std::string>& keywords = {});

 private:
  Values generators_;                        // In the order of their first draws.
  absl::flat_hash_map<Value, Values> made_;  // By generator.
  bool is_forbidden_ = false;
};

}  // namespace sotd::simulator
