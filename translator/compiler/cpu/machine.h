#pragma once

#include <algorithm>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

Target TargetOf(const v1::Target& worker);

// The elements of any dtype that a kernel of this precision takes at a time. Transposition needs
// four.
inline int64_t LanesOf(const Target& target, DType precision) {
  return std::max<int64_t>(target.vector_bytes / sir::ByteCount(precision), 4);
}

}  // namespace sotd::compiler
