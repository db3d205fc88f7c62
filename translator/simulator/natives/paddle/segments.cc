// The segment ops of `paddle.geometric`, whose results have as many rows as their last id says. The
// guards read that id, so the count is a fact like any other, and becomes a symbol if it varies.

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"

namespace sotd::simulator {

void AddSegmentNatives(Natives& n) {
  n.Add("ops.segment_pool", {3, 3}, [](Machine& m, const Arguments& a) {
    const Value count = m.tensors().Foresee(helpers::queries::kSegmentCount, a[1]);
    if (count == nullptr) Refuse(Reason::kShapeFromData, "ops.segment_pool: the last id");
    return m.tensors().CallLeaf(helpers::leaves::kPoolSegments, {a[0], a[1], a[2], count});
  });
}

}  // namespace sotd::simulator
