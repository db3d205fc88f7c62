#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client_py/native/facts/guards.h"
#include "client_py/native/facts/pinning/pins.h"

namespace sotd::native {

// What surveys have learnt of one node, so that what changes in every step is left unpinned.
struct Habit {
  enum class Grip : uint8_t {
    kFields,  // Pinned by all that decides it: for a dict's item, the version of the whole dict.
    kEntry,   // An item of a dict in which other items change.
    kNone,
  };

  Grip grip = Grip::kFields;
  uint32_t stamp = 0;  // A hash of its latest pins; zero if there were none.
};

// A portable check that also pins every node that it can.
struct Survey {
  // Nothing if the roots do not pass. There is a habit for each node. If `loosens`, a node whose
  // pins differ from those of the last survey gets a looser grip.
  static std::optional<Survey> Take(Guards& guards, Objects roots, std::vector<Habit>& habits,
                                    bool loosens);

  std::vector<Ref> values;
  std::vector<bool> is_pinned;  // While the pins hold, the node passes and has the same value.
  Pins pins;
  std::vector<Ref> kept;  // The constants and code that the pins rest on. Nothing else is held.
};

}  // namespace sotd::native
