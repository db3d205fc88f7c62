#include "translator/sir/aliases.h"

#include <algorithm>

namespace sotd::sir {

Aliases::Aliases(const Graph& graph) {
  for (ValueId input = 0; input < graph.input_count; ++input) AddValue({});
  for (const Op& op : graph.ops) {
    for (size_t i = 0; i < op.learned.size(); ++i) AddValue({});
    for (const Result& result : op.results) {
      if (result.is_new) AddValue(result.aliases);
    }
  }
}

void Aliases::AddValue(const std::vector<ValueId>& bases) {
  const auto value = static_cast<ValueId>(bases_.size());
  bases_.push_back(bases);
  views_.emplace_back();
  parents_.push_back(value);
  for (const ValueId base : bases) {
    views_[base].push_back(value);
    // The older root stays one, so a chain of views gives a flat tree.
    const auto [older, newer] = std::minmax({ClassOf(value), ClassOf(base)});
    parents_[newer] = older;
  }
}

std::set<ValueId> Aliases::OwnersOf(ValueId value) const {
  std::set<ValueId> owners = Reached(bases_, {value});
  std::erase_if(owners, [&](ValueId each) { return !bases_[each].empty(); });
  return owners;
}

std::set<ValueId> Aliases::SharersOf(ValueId value) const {
  return Reached(views_, OwnersOf(value));
}

ValueId Aliases::ClassOf(ValueId value) const {
  while (parents_[value] != value) value = parents_[value];
  return value;
}

std::set<ValueId> Aliases::Reached(const Edges& edges, std::set<ValueId> from) {
  std::vector<ValueId> waiting(from.begin(), from.end());
  while (!waiting.empty()) {
    const ValueId value = waiting.back();
    waiting.pop_back();
    for (const ValueId next : edges[value]) {
      if (from.insert(next).second) waiting.push_back(next);
    }
  }
  return from;
}

}  // namespace sotd::sir
