#pragma once

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

Target TargetOf(const v1::Target& worker);

// The elements in a vector. Loops take as many integers at a time as floats.
inline int64_t LanesOf(const Target& target) {
  return target.vector_bytes / sir::ByteCount(DType::kFloat32);
}

}  // namespace sotd::compiler
