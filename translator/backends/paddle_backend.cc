#include "translator/backends/paddle_backend.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "translator/ops/table.h"
#include "translator/sir/aliases.h"

namespace sotd::compiler {
namespace {

constexpr int kMostStaticPrograms = 32;  // Of one graph. Past that, little is left to fuse.

class StaticCheck {
 public:
  explicit StaticCheck(const sir::Graph& graph)
      : graph_(graph), aliases_(graph), last_use_(graph.values.size()) {
    for (size_t index = 0; index < graph.ops.size(); ++index) {
      ForEachRead(graph.ops[index], [&](sir::ValueId id) { last_use_[id] = index; });
    }
    for (const sir::ValueId id : graph.outputs) last_use_[id] = graph.ops.size();
  }

  std::string_view FirstObstacle() const {
    std::vector<const sir::TensorMeta*> metas;  // As they are before each op, and then at the end.
    metas.reserve(graph_.values.size());
    for (const sir::Value& value : graph_.values)
      metas.push_back(value.meta ? &*value.meta : nullptr);
    for (size_t index = 0; index < graph_.ops.size(); ++index) {
      const sir::Op& op = graph_.ops[index];
      if (ops::Has(op, ops::kMovesGradients)) return "it runs a backward, or clears a gradient";
      if (ops::Is(op, ops::Kind::kGrad)) return "it takes a derivative";
      if (ops::Is(op, ops::Kind::kSetStopGradient)) {
        const sir::Result& result = op.results.front();
        if (metas[result.value]->stop_gradient != result.meta.stop_gradient) {
          return "it changes a tensor's stop_gradient";
        }
      } else if (op.results.empty() && !SetsMode(op)) {
        return "it has an op with an effect and no result";
      }
      if (std::ranges::any_of(op.results, IsDouble)) {
        return "it computes in float64, and static mode rounds numbers to float32";
      }
      if (HasSparseGradient(op)) return "it has a sparse gradient, which a program makes dense";
      for (const sir::ValueId written : op.writes) {
        if (const std::string_view why = OfWrite(index, written); !why.empty()) return why;
      }
      for (const sir::Result& result : op.results) metas[result.value] = &result.meta;
    }
    if (HasDeadEffect()) return "an op whose result is unused may raise, or draw random numbers";
    return OfOutputs(metas);
  }

 private:
  template <typename Visitor>
  static void ForEachRead(const sir::Op& op, const Visitor& visit) {
    for (const sir::Argument& argument : op.arguments) argument.ForEachValue(visit);
  }

  static bool IsDouble(const sir::Result& result) {
    return result.meta.dtype == sir::DType::kFloat64 ||
           result.meta.dtype == sir::DType::kComplex128;
  }

  // Where Paddle's inference took an embedding, the gradient may be sparse too.
  static bool HasSparseGradient(const sir::Op& op) {
    return (op.has_sparse_gradient || (op.is_inferred && op.callee == "ops.embedding")) &&
           !op.results[0].meta.stop_gradient;
  }

  static bool SetsMode(const sir::Op& op) {
    return ops::Is(op, ops::Kind::kSetGradEnabled) || op.callee == sir::kSetAmp;
  }

  bool MayShareInput(sir::ValueId id) const {
    return *aliases_.OwnersOf(id).begin() < graph_.input_count;
  }

  std::string_view OfWrite(size_t index, sir::ValueId written) const {
    const sir::Op& op = graph_.ops[index];
    if (ops::Is(op, ops::Kind::kBatchNorm) && IsOnlyStatistics(written)) return {};
    if (MayShareInput(written)) return "it writes to an input";
    if (!op.form.exists() || ops::Has(op, ops::kEagerOnly)) {
      return "it has an in-place op that only replay runs";
    }
    const auto is_tracked = [](const sir::Result& result) { return !result.meta.stop_gradient; };
    if (std::ranges::any_of(op.results, is_tracked)) {
      if (!op.grad_enabled) return "it writes, under no_grad, to a tensor that needs a gradient";
      // Paddle 3.3's static mode lets the gradient through to what was overwritten.
      if (ops::Has(op, ops::kOverwrites) && !op.form.operands.back().is_tensor()) {
        return "it writes a number into a tensor that needs a gradient";
      }
    }
    // Values are numbered in order, so those made after the write come from this one on.
    const sir::ValueId first_later = FirstValueAfter(index);
    for (const sir::ValueId other : aliases_.SharersOf(written)) {
      if (other != written && other < first_later && last_use_[other] > index) {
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
    const std::set<sir::ValueId> sharers = aliases_.SharersOf(id);
    bool is_used_otherwise = id >= graph_.input_count;
    for (const sir::Op& op : graph_.ops) {
      const bool updates =
          ops::Is(op, ops::Kind::kBatchNorm) && std::ranges::count(op.writes, id) == 1;
      ForEachRead(op, [&](sir::ValueId read) {
        is_used_otherwise |= sharers.contains(read) && !(updates && read == id);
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
    for (const sir::ValueId id : graph_.outputs) {
      if (MayShareInput(id)) return "an output may be a view of an input";
      for (const sir::ValueId base : aliases_.OwnersOf(id)) {
        if (!taken.insert(base).second) return "two outputs may be views of one tensor";
      }
      const sir::TensorMeta& meta = *metas[id];
      if (meta.strides && !meta.IsSurelyContiguous()) return "an output is a strided view";
    }
    return {};
  }

  const sir::Graph& graph_;
  sir::Aliases aliases_;
  std::vector<size_t> last_use_;  // The index of an op. Outputs outlive them all.
};

}  // namespace

std::string_view ObstacleToStaticPrograms(const sir::Graph& graph) {
  if (graph.LearnsSizes()) return "it has a size that depends on data";
  if (std::ranges::count_if(CutIntoStaticPrograms(graph), &StaticOp::starts_program) >
      kMostStaticPrograms) {
    return "too many of its outputs need gradients";
  }
  return StaticCheck(graph).FirstObstacle();
}

std::vector<StaticOp> CutIntoStaticPrograms(const sir::Graph& graph) {
  using Outputs = std::set<sir::ValueId>;
  std::vector<Outputs> reached(graph.values.size());  // From each value, by differentiable ops.
  for (const sir::ValueId id : graph.outputs) reached[id] = {id};

  std::vector<StaticOp> ops(graph.ops.size());
  std::optional<size_t> next;  // The nearest later op that has a backward.
  Outputs reached_by_next;
  for (size_t index = ops.size(); index-- > 0;) {
    const sir::Op& op = graph.ops[index];
    Outputs outputs;
    for (const sir::Result& result : op.results) {
      if (result.meta.stop_gradient || (!result.is_new && op.writes.empty())) continue;
      outputs.insert(reached[result.value].begin(), reached[result.value].end());
    }
    if (outputs.empty()) continue;
    for (const sir::Argument& argument : op.arguments) {
      argument.ForEachValue(
          [&](sir::ValueId id) { reached[id].insert(outputs.begin(), outputs.end()); });
    }
    ops[index].has_backward = true;
    if (next) ops[*next].starts_program = outputs != reached_by_next;
    next = index;
    reached_by_next = std::move(outputs);
  }
  if (!ops.empty()) ops.front().starts_program = true;
  return ops;
}

}  // namespace sotd::compiler
