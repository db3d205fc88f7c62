#include "client_py/native/facts/pinning/fast_path.h"

#include <algorithm>
#include <limits>

namespace sotd::native {
namespace {

std::vector<uint32_t> DependenciesOf(const Guards& guards, size_t index) {
  const Guards::Node& node = guards.node(index);
  const std::span<const uint32_t> operands = guards.OperandsOf(node);
  std::vector<uint32_t> nodes(operands.begin(), operands.end());
  if (node.test == Guards::Test::kSame) nodes.push_back(node.same_as);
  return nodes;
}

}  // namespace

void Findings::Want(std::span<const size_t> positions) {
  constexpr size_t kRoomForOutputs = 4;
  wanted.reserve(positions.size() + kRoomForOutputs);
  for (const size_t at : positions) wanted.push_back(values[at] ? values[at].get() : Py_None);
}

FastPath::FastPath(const Guards& guards, Survey survey, std::span<const size_t> wanted)
    : pins_(std::move(survey.pins)), kept_(std::move(survey.kept)) {
  constexpr uint32_t kUnplaced = std::numeric_limits<uint32_t>::max();
  std::vector<uint32_t> positions(guards.size(), kUnplaced);
  uint32_t next_position = 0;
  const auto is_placed = [&](size_t index) { return positions[index] != kUnplaced; };
  const auto place_check = [&](size_t index, Guards& stage) {
    Guards::Node node = guards.node(index);
    std::vector<uint32_t> operands;
    for (const uint32_t operand : guards.OperandsOf(node)) operands.push_back(positions[operand]);
    node.same_as = positions[node.same_as];
    stage.Append(std::move(node), operands);
    positions[index] = next_position++;
  };
  const auto place_if_pinned = [&](size_t index) {
    if (!survey.is_pinned[index] || is_placed(index)) return;
    pinned_.push_back(survey.values[index].get());
    positions[index] = next_position++;
  };

  std::vector<size_t> late;
  for (size_t index = 0; index < guards.size(); ++index) {
    if (survey.is_pinned[index]) continue;
    const Read read = guards.node(index).read;
    if (read != Read::kCall && read != Read::kField &&
        std::ranges::all_of(DependenciesOf(guards, index), is_placed)) {
      place_check(index, early_);
    } else {
      late.push_back(index);
    }
  }
  std::ranges::for_each(wanted, place_if_pinned);
  for (const size_t index : late)
    std::ranges::for_each(DependenciesOf(guards, index), place_if_pinned);
  for (const size_t index : late) place_check(index, late_);
  for (const size_t index : wanted) wanted_.push_back(positions[index]);
}

FastPath::Verdict FastPath::Check(Objects roots, Findings& found) {
  found.values.reserve(early_.size() + pinned_.size() + late_.size());
  if (!early_.Check(roots, found.values)) return Verdict::kMiss;
  if (!pins_.Hold(roots)) return Verdict::kStale;
  for (PyObject* value : pinned_) found.values.push_back(Ref::Borrow(value));
  if (!late_.Check(roots, found.values)) return Verdict::kMiss;
  found.Want(wanted_);
  return Verdict::kHit;
}

}  // namespace sotd::native
