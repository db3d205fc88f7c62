#pragma once

#include <vector>

#include "translator/ops/images/windows.h"

namespace sotd::ops {

// `Windowed`, also for a window of three sides over NCDHW volumes. The primitives know only images.
Term Slide(Primitive primitive, const std::vector<Term>& operands, const Window& window,
           const Shape& shape);

// About how many copies of its input a max pool holds.
int64_t CopiesForMaxPool(const Window& window);

}  // namespace sotd::ops
