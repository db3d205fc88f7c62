#include "translator/compiler/autodiff/live_reads.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "translator/compiler/ir/terms.h"
#include "translator/ops/saves.h"

namespace sotd::compiler {
namespace {

// The values of a scatter, with zeros for those that a later one shares its place with. Positions
// that were written over a sort's may repeat, and eager's gradient assigns to them.
Term LastForEachPlace(Builder& builder, const Node& scatter) {
  const Term places = {&builder, scatter.operands[1]};
  const int64_t axis = scatter.as<Axis>().axis;
  const Term turns = Broadcast(Positions(builder, places.shape(), axis) + 1.0, places.shape());
  const Term last = Gather(Scatter(turns, places, axis, scatter.shape[axis]), places, axis);
  return IfEqual(last, turns, Term{&builder, scatter.operands[0]}, 0.0);
}

}  // namespace

absl::Status LiveReads::Lower(size_t index, const Extras& extras, Bindings& bindings) {
  const sir::Op& op = graph_.ops[index];
  const ops::Saves saves = ops::SavesOf(op);
  const Versions::ByValue& operands = versions_.OperandsOf(index);
  const Versions::ByValue& results = versions_.ResultsOf(index);
  std::set<sir::ValueId> live;
  for (const size_t position : saves.operands) {
    const sir::ValueId value = op.form.operands[position].id();
    if (versions_[operands.at(value)].is_exposed) live.insert(value);
  }
  const auto is_exposed = [&](size_t position) {
    return versions_[results.at(op.results[position].value)].is_exposed;
  };
  if (live.empty() && std::ranges::none_of(saves.results, is_exposed)) {
    return compiler::Lower(graph_, op, extras, builder_, bindings);
  }

  Bindings own;
  std::set<NodeId> own_operands;
  for (const auto& [value, id] : operands) {
    const NodeId operand = (own[value] = Distinct(bindings.at(value))).id;
    own_operands.insert(operand);
    if (live.contains(value)) replaced_[operand] = LiveTerm(id).id;
  }
  const NodeId first = builder_.size();
  RETURN_IF_ERROR(compiler::Lower(graph_, op, extras, builder_, own));
  const bool keeps_statistics = !saves.copied.empty() || !saves.results.empty();
  for (NodeId id = first; id < builder_.size(); ++id) {
    const Primitive primitive = builder_.node(id).primitive;
    if (IsRecurrent(primitive) || (IsReduction(primitive) && keeps_statistics)) continue;
    follows_operands_.insert(id);
  }
  for (const size_t position : saves.results) {
    const sir::ValueId value = op.results[position].value;
    KeepResult(own.at(value), results.at(value), own_operands);
  }
  for (const auto& [value, term] : own) {
    const bool is_unchanged = own_operands.contains(term.id) && !results.contains(value);
    if (!is_unchanged) bindings[value] = Distinct(term);
  }
  return absl::OkStatus();
}

void LiveReads::NoteExpansion(NodeId first) {
  for (NodeId id = first; id < builder_.size(); ++id) follows_operands_.insert(id);
}

Term LiveReads::LiveTerm(VersionId id) {
  const Version& version = versions_[id];
  if (!version.viewed || !version.op) {
    return builder_.Input(first_index_ + static_cast<int64_t>(id), version.meta.shape,
                          ComputedAs(version.meta.dtype));
  }
  Bindings bindings;
  for (const auto& [value, operand] : versions_.OperandsOf(*version.op)) {
    bindings[value] = operand == version.viewed ? LiveTerm(operand) : versions_[operand].term;
  }
  compiler::Lower(graph_, graph_.ops[*version.op], {}, builder_, bindings)
      .IgnoreError();  // It was lowered before.
  return bindings.at(version.value);
}

void LiveReads::KeepResult(Term result, VersionId id, const std::set<NodeId>& operands) {
  Term live = LiveTerm(id);
  // Rules may name the result under any of these.
  for (; !operands.contains(result.id); result = result.operand(0)) {
    follows_operands_.erase(result.id);
    if (versions_[id].is_exposed) replaced_[result.id] = live.id;
    if (result.Is(Primitive::kReshape)) {
      live = Reshape(live, result.operand(0).shape());
    } else if (result.Is(Primitive::kTranspose)) {
      live = Transpose(live, Inverse(result.node().as<Permutation>().axes));
    } else if (!IsMarker(result.node().primitive)) {
      break;
    }
  }
}

void LiveReads::Redirect(NodeId first_of_backward, std::span<NodeId> gradients) {
  const NodeId end = builder_.size();
  // Kernels trust positions, and the caller may have written anything over those of a sort.
  for (auto& [id, live] : replaced_) {
    const Term old = {&builder_, id};
    if (!old.Is(Primitive::kOrder)) continue;
    const Size& size = old.operand(0).shape()[old.node().as<SortOrder>().axis];
    live = CheckedIndices({&builder_, live}, size, /*may_be_negative=*/false).id;
  }
  for (NodeId id = 0; id < end; ++id) {
    if (id < first_of_backward && !follows_operands_.contains(id)) continue;
    Node node = builder_.node(id);
    for (NodeId& operand : node.operands) {
      if (const auto other = replaced_.find(operand); other != replaced_.end()) {
        operand = other->second;
      }
    }
    const std::vector<NodeId> old = builder_.node(id).operands;
    if (node.operands == old) continue;
    if (node.primitive == Primitive::kScatterAdd && node.operands[1] != old[1] &&
        builder_.node(old[1]).primitive == Primitive::kOrder) {
      node.operands[0] = LastForEachPlace(builder_, node).id;
    }
    replaced_[id] = builder_.Add(node).id;
  }
  for (NodeId& gradient : gradients) {
    if (replaced_.contains(gradient)) gradient = replaced_[gradient];
  }
}

}  // namespace sotd::compiler
