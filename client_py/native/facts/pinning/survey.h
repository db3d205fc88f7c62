#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client_py/native/facts/guards.h"
#include "client_py/native/facts/pinning/pins.h"

namespace sotd::native {

// What earlier surveys saw of one guard node, so that what changes in every call is left unpinned.
struct NodeProfile {
  enum class Granularity : uint8_t {
    kFields,  // Pinned by all that decides it: for a dict's item, the version of the whole dict.
    kEntry,   // An item of a dict in which other items change.
    kNone,
  };

  Granularity granularity = Granularity::kFields;
  uint32_t pin_hash = 0;  // A hash of its latest pins; zero if there were none.
};

// One run of the portable check that also pins every node that it can.
struct Survey {
  // Nothing if the roots do not pass. There is a profile for each node. If `loosens`, a node whose
  // pins differ from those of the last survey moves on to the next granularity.
  static std::optional<Survey> Take(Guards& guards, Objects roots,
                                    std::vector<NodeProfile>& profiles, bool loosens);

  std::vector<Ref> values;
  std::vector<bool> is_pinned;  // While the pins hold, the node passes and has the same value.
  Pins pins;
  std::vector<Ref> kept;  // The constants and code that the pins rest on. Nothing else is held.
};

}  // namespace sotd::native
