#include "translator/compiler/partition/verifier.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/compiler/partition/usage.h"

namespace sotd::compiler {
namespace {

// The values that exist at some point of a walk through a graph.
class Defined {
 public:
  explicit Defined(const sir::Graph& graph) : graph_(&graph), has_(graph.values.size()) {
    std::fill_n(has_.begin(), graph.input_count, true);
  }

  void Add(sir::ValueId value) { has_[value] = true; }
  bool Has(sir::ValueId value) const { return has_[value]; }

  absl::Status Run(size_t index) {
    const sir::Op& op = graph_->ops[index];
    for (const sir::ValueId value : TensorsUsedBy(*graph_, op)) {
      // The op that makes an empty tensor for a region is dropped.
      if (Has(value) || sir::ElementCount(graph_->values[value].meta->shape) == 0) continue;
      return absl::InternalError(absl::StrCat("op ", index, " reads %", value, " too early"));
    }
    for (const sir::Result& result : op.results) Add(result.value);
    return absl::OkStatus();
  }

  absl::Status CheckOutputs() const {
    for (const sir::ValueId output : graph_->outputs) {
      if (!Has(output)) return absl::InternalError(absl::StrCat("nothing makes %", output));
    }
    return absl::OkStatus();
  }

 private:
  const sir::Graph* graph_;
  std::vector<bool> has_;
};

}  // namespace

absl::Status Verify(const sir::Graph& graph) {
  Defined defined(graph);
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    if (!graph.ops[index].form.FitsItsDefinition()) {
      return absl::InternalError(absl::StrCat("op ", index, " has another form's attributes"));
    }
    RETURN_IF_ERROR(defined.Run(index));
  }
  return defined.CheckOutputs();
}

absl::Status Verify(const sir::Graph& graph, const std::vector<Segment>& segments) {
  Defined outside(graph);
  for (const Segment& segment : segments) {
    for (const size_t index : segment.before) {
      const bool is_draw = std::ranges::binary_search(segment.region, index);
      if (!is_draw) RETURN_IF_ERROR(outside.Run(index));
    }
    Defined inside = outside;
    for (const size_t index : segment.region) RETURN_IF_ERROR(inside.Run(index));
    for (const sir::ValueId output : segment.outputs) {
      if (inside.Has(output)) outside.Add(output);
    }
    for (const size_t index : segment.after) RETURN_IF_ERROR(outside.Run(index));
  }
  return outside.CheckOutputs();
}

}  // namespace sotd::compiler
