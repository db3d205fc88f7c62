#pragma once

#include <cstdint>
#include <vector>

#include "translator/sir/size.h"

namespace sotd::sir {

class Context;

// Shapes and indices travel in tensors of at most this many elements.
inline constexpr int64_t kMostContents = 32;

// The elements of each of a call's results in row-major order, if they are few, and are ints that
// follow from sizes. Otherwise nothing. In a float tensor they are those ints, rounded.
std::vector<Shape> ContentsOfResults(Context& call);

}  // namespace sotd::sir
