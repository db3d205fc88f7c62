#include "translator/compiler/partition/exactness.h"

#include <algorithm>
#include <vector>

#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

bool Approximates(const sir::Op& op) {
  return ops::Has(op, ops::kApproximate) && sir::IsFloat(op.results[0].meta.dtype);
}

// As a sampling does by its grid, whatever the images hold.
bool MayDecideByOneArgument(const sir::Op& op) {
  return ops::Is(op, ops::Kind::kSampleNearest) || (!op.form.exists() && ops::IsDiscontinuous(op));
}

bool MarksAnArgument(const std::vector<bool>& marks, const sir::Op& op) {
  bool found = false;
  for (const sir::Argument& argument : op.arguments) {
    argument.ForEachValue([&](sir::ValueId value) { found = found || marks[value]; });
  }
  return found;
}

}  // namespace

sir::Graph WithExactDecisions(sir::Graph graph) {
  std::vector<bool> differs(graph.values.size());
  for (const sir::Op& op : graph.ops) {
    if (!ops::Has(op, ops::kReassociates) && !MarksAnArgument(differs, op)) continue;
    for (const sir::Result& result : op.results) {
      differs[result.value] = sir::IsFloat(result.meta.dtype);
    }
  }
  std::vector<bool> must_be_exact(graph.values.size());
  const auto is_wanted = [&](const sir::Result& result) {
    return must_be_exact[result.value] && sir::IsFloat(result.meta.dtype);
  };
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (!ops::IsDiscontinuous(*op) && std::ranges::none_of(op->results, is_wanted)) continue;
    if (MarksAnArgument(differs, *op) && !MayDecideByOneArgument(*op)) continue;
    for (const sir::Argument& argument : op->arguments) {
      argument.ForEachValue([&](sir::ValueId value) {
        if (!differs[value]) must_be_exact[value] = true;
      });
    }
    op->must_be_exact = true;
    if (Approximates(*op)) op->form = {.refusal = ops::kLastBitDecides};
  }
  return graph;
}

}  // namespace sotd::compiler
