// Ops that put the elements along an axis in order.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// Paddle tracks the positions too, and ignores their gradient.
Results InOrderOf(const Site& site, Ordering ordering) {
  const Term x = site[0];
  const int64_t axis = site.Int("axis");
  const Term positions =
      Order(x, axis, site.ResultShape()[axis], site.Flag("descending"), ordering);
  return {Gather(x, positions, axis), site.builder.WithGradient(positions, x, Zeros)};
}

Results SortOp(Site& site) {
  return InOrderOf(site, site.Flag("stable") ? Ordering::kStableSort : Ordering::kSort);
}

Results TopK(Site& site) {
  return InOrderOf(site, site.Flag("sorted") ? Ordering::kSortedSelection : Ordering::kSelection);
}

}  // namespace

Lowerings OrderingLowerings() {
  return {
      {"sort", SortOp},
      {"topk", TopK},
  };
}

}  // namespace sotd::compiler
