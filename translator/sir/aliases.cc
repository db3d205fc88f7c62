#include "translator/sir/aliases.h"

#include <numeric>

namespace sotd::sir {

Aliases::Aliases(const Graph& graph)
    : input_count_(graph.input_count),
      bases_(graph.values.size()),
      views_(graph.values.size()),
      parents_(graph.values.size()) {
  std::iota(parents_.begin(), parents_.end(), 0);
  for (const Op& op : graph.ops) {
    for (const Result& result : op.results) {
      for (const ValueId base : result.aliases) {
        if (base == result.value) continue;
        bases_[result.value].push_back(base);
        views_[base].push_back(result.value);
        parents_[ClassOf(result.value)] = ClassOf(base);
      }
    }
  }
}

std::set<ValueId> Aliases::RootsOf(ValueId value) const {
  std::set<ValueId> roots = Reached(bases_, {value});
  std::erase_if(roots, [&](ValueId each) { return !bases_[each].empty(); });
  return roots;
}

std::set<ValueId> Aliases::InputsBehind(ValueId value) const {
  std::set<ValueId> inputs = RootsOf(value);
  inputs.erase(inputs.lower_bound(input_count_), inputs.end());
  return inputs;
}

std::set<ValueId> Aliases::SharersOf(ValueId value) const {
  return Reached(views_, RootsOf(value));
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
