#include "translator/simulator/tensors/after_break.h"

#include <algorithm>

#include "translator/simulator/reasons.h"

namespace sotd::simulator {
namespace {

// The results of the instruction that broke are on top of the stack, which is the last root.
bool IsResultOfBreak(Knowledge& knowledge, Handle tensor) {
  if (knowledge.roots().empty()) return false;
  const Handle top = knowledge.roots().back();
  if (!knowledge.HasType(top, {"list", "tuple"})) return tensor == top;
  const Knowledge::Listing* results = knowledge.ListingOf(top);
  return results != nullptr && std::ranges::count(results->values, tensor) > 0;
}

}  // namespace

bool VariesAfterBreak(Knowledge& knowledge, Handle tensor, int axis, int64_t size) {
  // A size that was a symbol before the break probably still is. Not so 1, which is too common.
  if (size != 1 && knowledge.breaks().sizes.contains(size) &&
      std::ranges::count(knowledge.roots(), tensor) > 0) {
    return true;
  }
  for (const auto& [root, learned] : knowledge.breaks().learned_axes) {
    if (learned == axis && root < knowledge.roots().size() && knowledge.roots()[root] == tensor)
      return true;
  }
  // An op whose shape depends on data, such as `nonzero`, gives a row for each item that it finds.
  return axis == 0 && knowledge.breaks().reasons.contains(InfoOf(Reason::kShapeFromData).code) &&
         IsResultOfBreak(knowledge, tensor);
}

}  // namespace sotd::simulator
