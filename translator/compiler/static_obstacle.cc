#include "translator/compiler/static_obstacle.h"

#include <algorithm>
#include <set>
#include <vector>

namespace sotd::compiler {
namespace {

class StaticCheck {
 public:
  explicit StaticCheck(const sir::Graph& graph)
      : graph_(graph), storage_(graph.values.size()), last_use_(graph.values.size()) {
    for (sir::ValueId id = 0; id < graph.values.size(); ++id) storage_[id] = {id};
    for (size_t index = 0; index < graph.ops.size(); ++index) {
      ForEachRead(graph.ops[index], [&](sir::ValueId id) { last_use_[id] = index; });
      for (const sir::Result& result : graph.ops[index].results) {
        for (const sir::ValueId alias : result.aliases) {
          if (alias == result.value) continue;
          storage_[result.value].insert(storage_[alias].begin(), storage_[alias].end());
        }
      }
    }
    for (const sir::ValueId id : graph.outputs) last_use_[id] = graph.ops.size();
  }

  std::string_view FirstObstacle() const {
    std::vector<const sir::TensorMeta*> metas;  // As they are before each op, and then at the end.
    metas.reserve(graph_.values.size());
    for (const sir::Value& value : graph_.values)
      metas.push_back(value.meta ? &*value.meta : nullptr);
    bool grad_enabled = graph_.grad_enabled;
    for (size_t index = 0; index < graph_.ops.size(); ++index) {
      const sir::Op& op = graph_.ops[index];
      if (op.form.name == "set_grad_enabled") {
        grad_enabled = op.form.Get<bool>("value");
        if (grad_enabled && !graph_.grad_enabled) return "it turns gradients on";
      } else if (op.form.name == "set_stop_gradient") {
        const sir::Result& result = op.results.front();
        if (metas[result.value]->stop_gradient != result.meta.stop_gradient) {
          return "it changes a tensor's stop_gradient";
        }
      } else if (op.results.empty() && op.writes.empty()) {
        return "it changes a mode, such as that of mixed precision";
      }
      for (const sir::ValueId written : op.writes) {
        if (const std::string_view why = OfWrite(index, written); !why.empty()) return why;
      }
      for (const sir::Result& result : op.results) metas[result.value] = &result.meta;
    }
    if (grad_enabled != graph_.grad_enabled) return "it ends in another grad mode than it began in";
    if (HasDeadEffect()) return "an op whose result is unused may raise, or draw random numbers";
    return OfOutputs(metas);
  }

 private:
  template <typename Visitor>
  static void ForEachRead(const sir::Op& op, const Visitor& visit) {
    for (const sir::Argument& argument : op.arguments) argument.ForEachValue(visit);
  }

  bool MayShareInput(sir::ValueId id) const { return *storage_[id].begin() < graph_.input_count; }
  bool MayShare(sir::ValueId a, sir::ValueId b) const {
    return std::ranges::any_of(storage_[a], [&](auto base) { return storage_[b].contains(base); });
  }

  std::string_view OfWrite(size_t index, sir::ValueId written) const {
    const sir::Op& op = graph_.ops[index];
    if (op.form.name == "batch_norm" && IsOnlyStatistics(written)) return {};
    if (MayShareInput(written)) return "it writes to an input";
    if (op.form.name.empty()) return "it has an in-place op that only replay runs";
    const auto is_tracked = [](const sir::Result& result) { return !result.meta.stop_gradient; };
    if (std::ranges::any_of(op.results, is_tracked)) {
      if (!op.grad_enabled) return "it writes, under no_grad, to a tensor that needs a gradient";
      // Paddle 3.3's static mode lets the gradient through to what was overwritten.
      const bool overwrites = op.form.name == "set_index" || op.form.name == "fill";
      if (overwrites && !op.form.operands.back().is_tensor()) {
        return "it writes a number into a tensor that needs a gradient";
      }
    }
    // Values are numbered in order, so those made after the write come from this one on.
    const sir::ValueId first_later = FirstValueAfter(index);
    for (sir::ValueId other = 0; other < first_later; ++other) {
      if (other != written && last_use_[other] > index && MayShare(other, written)) {
        return "it writes to a tensor that is also used through a view";
      }
    }
    return {};
  }

  sir::ValueId FirstValueAfter(size_t index) const {
    for (size_t later = index + 1; later < graph_.ops.size(); ++later) {
      for (const sir::Result& result : graph_.ops[later].results) {
        if (result.is_new) return result.value;
      }
    }
    return graph_.values.size();
  }

  // Whether it is an input that nothing but the updates of batch norm touches.
  bool IsOnlyStatistics(sir::ValueId id) const {
    bool is_used_otherwise = id >= graph_.input_count;
    for (const sir::Op& op : graph_.ops) {
      const bool updates = op.form.name == "batch_norm" && std::ranges::count(op.writes, id) == 1;
      ForEachRead(op, [&](sir::ValueId read) {
        is_used_otherwise |= storage_[read].contains(id) && !(updates && read == id);
      });
    }
    return !is_used_otherwise;
  }

  bool HasDeadEffect() const {
    std::vector<bool> live(graph_.values.size());
    for (const sir::ValueId id : graph_.outputs) live[id] = true;
    for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) {
      const auto is_live = [&](const sir::Result& result) { return live[result.value]; };
      const auto is_input = [&](sir::ValueId id) { return id < graph_.input_count; };
      if (std::ranges::any_of(op->results, is_live) || std::ranges::any_of(op->writes, is_input)) {
        ForEachRead(*op, [&](sir::ValueId id) { live[id] = true; });
      } else if (op->is_random || op->can_raise) {
        return true;
      }
    }
    return false;
  }

  std::string_view OfOutputs(const std::vector<const sir::TensorMeta*>& metas) const {
    if (graph_.outputs.empty()) return "it has no output";
    std::set<sir::ValueId> taken;
    int tracked = 0;
    for (const sir::ValueId id : graph_.outputs) {
      if (MayShareInput(id)) return "an output may be a view of an input";
      for (const sir::ValueId base : storage_[id]) {
        if (!taken.insert(base).second) return "two outputs may be views of one tensor";
      }
      const sir::TensorMeta& meta = *metas[id];
      if (meta.strides && !meta.IsSurelyContiguous()) return "an output is a strided view";
      tracked += meta.stop_gradient ? 0 : 1;
    }
    // An unused one would turn None gradients into zeros, and hooks would miss the other's part.
    return tracked > 1 ? "more than one output needs a gradient" : "";
  }

  const sir::Graph& graph_;
  std::vector<std::set<sir::ValueId>> storage_;  // Of each value, those whose storage it may share.
  std::vector<size_t> last_use_;                 // The index of an op. Outputs outlive them all.
};

}  // namespace

std::string_view ObstacleToStaticProgram(const sir::Graph& graph) {
  return StaticCheck(graph).FirstObstacle();
}

}  // namespace sotd::compiler
