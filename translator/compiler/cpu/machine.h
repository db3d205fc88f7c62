#pragma once

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

Target TargetOf(const v1::Target& worker);

// The elements that a loop takes at a time. The kernel library has one such number for all dtypes:
// that of float32 in a vector.
inline int64_t LanesOf(const Target& target) {
  return target.vector_bytes / sir::ByteCount(DType::kFloat32);
}

}  // namespace sotd::compiler
