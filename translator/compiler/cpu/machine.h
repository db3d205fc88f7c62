#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

// The flags that Clang lacks. Those passes take a third of GCC's time, and find nothing in such
// regular loops.
inline constexpr auto kFlagsForGcc =
    std::to_array<std::string_view>({"-fno-schedule-insns2",
                                     "-fno-gcse",
                                     "-fno-tree-pre",
                                     "-fno-code-hoisting",
                                     "-fno-tree-vrp",
                                     "-fno-thread-jumps",
                                     "-fno-tree-bit-ccp",
                                     "-fno-ipa-bit-cp",
                                     "-fno-ipa-vrp",
                                     "-fno-ipa-icf",
                                     "-fno-store-merging",
                                     "-fno-optimize-strlen",
                                     "-fno-tree-tail-merge",
                                     "-fno-crossjumping",
                                     "-fno-tree-slsr",
                                     "-fno-ree",
                                     "-fno-lra-remat",
                                     "-fno-shrink-wrap",
                                     "-fno-rerun-cse-after-loop",
                                     "--param=max-cselib-memory-locations=0"});

Target TargetOf(const v1::Target& worker);

// The elements of any dtype that a kernel of this precision takes at a time. Transposition needs
// four.
inline int64_t LanesOf(const Target& target, DType precision) {
  return std::max<int64_t>(target.vector_bytes / sir::ByteCount(precision), 4);
}

}  // namespace sotd::compiler
