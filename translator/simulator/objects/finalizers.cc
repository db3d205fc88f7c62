#include "translator/simulator/objects/finalizers.h"

#include "base/helpers.h"

namespace sotd::simulator {
namespace {

// Whether the guards already say that it is a number, a string or the like.
bool IsGuardedScalar(Value value) {
  if (value->same != nullptr) value = value->same;
  return value->type == nullptr && !std::holds_alternative<Unopened>(value->storage);
}

// One guard and one round trip serve for all the values.
Values::const_iterator FirstWithFinalizer(Heap& heap, const Values& values) {
  if (values.empty()) return values.end();
  Facts& facts = heap.facts();
  Operands operands = {facts.Literal(Constant::Name(helpers::native::kFirstWithFinalizer))};
  for (const Value value : values) operands.push_back(*value->source);
  const std::optional<Fact> answer = facts.Follow(Read::kCall, operands);
  const int64_t* index = answer ? facts.Specialize(*answer).As<int64_t>() : nullptr;
  if (index == nullptr || *index < -1 || *index >= std::ssize(values))
    throw Abort{absl::InvalidArgumentError("the worker cannot tell which objects have finalizers")};
  return *index < 0 ? values.end() : values.begin() + *index;
}

}  // namespace

Values WithFinalizers(Heap& heap, Values values) {
  Values found;
  for (Values::const_iterator first; (first = FirstWithFinalizer(heap, values)) != values.end();) {
    found.push_back(*first);
    values.erase(values.begin(), first + 1);
  }
  return found;
}

void CheckReleases(Heap& heap) {
  Values released;
  std::vector<Tick> moments;
  for (const auto& [value, moment] : heap.releases()) {
    if (IsGuardedScalar(value)) continue;
    released.push_back(value);
    moments.push_back(moment);
  }
  if (const auto first = FirstWithFinalizer(heap, released); first != released.end()) {
    throw Interrupt{Reason::kIdentity, kFinalizerMayRun, moments[first - released.begin()]};
  }
}

}  // namespace sotd::simulator
