#pragma once

// Constant folding for the small tensors of ints in which Paddle's Python passes sizes around. What
// is known of their elements lets them serve as sizes, shapes and indices.

#include <cstdint>
#include <optional>
#include <vector>

#include "translator/ops/op_set.h"
#include "translator/sir/form.h"

namespace sotd::sir {
class Context;
}

namespace sotd::ops {

inline constexpr int64_t kExactFloats = 1 << 24;  // A float32 holds every int up to this.

// The elements of each of a call's results in row-major order, if they are few, and are ints that
// follow from sizes. Otherwise nothing. In a float tensor they are those ints, rounded.
std::vector<sir::Shape> ContentsOfResults(sir::Context& call);

struct KnownTensor {
  sir::Ints shape;
  sir::Shape elements;
};

// A column of table.inc. It gives the elements of all results, one result after another.
using Folding = std::optional<sir::Shape>(sir::Context& call, const std::vector<KnownTensor>& x);

Folding FoldUnchanged, FoldConstant, FoldFill, FoldIsFinite, FoldBinary, FoldScale, FoldSum,
    FoldProduct, FoldIndex, FoldSetIndex, FoldJoin, FoldSplit;

}  // namespace sotd::ops
