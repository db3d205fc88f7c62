#pragma once

// Part of fusion. It decides which writes to inputs share a loop nest: those that have pointwise
// work in common. Adam's moments have none with each other, but both have some with the weight.

#include <map>

#include "absl/functional/function_ref.h"
#include "translator/compiler/cpu/layout.h"

namespace sotd::compiler {

// For each node that overwrites an input, the last of its group. One that `can_share` no loop nest
// stays alone.
std::map<NodeId, NodeId> GroupWrites(const Layout& layout,
                                     absl::FunctionRef<bool(NodeId)> can_share);

}  // namespace sotd::compiler
