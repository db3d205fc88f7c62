#include "translator/backends/estimates.h"

#include <algorithm>

#include "translator/ops/table.h"

namespace sotd::compiler {
namespace {

// Rough figures for one core of today. A wrong guess costs at most the time of one call.
constexpr double kSecondsOfElement = 1.5e-9;
constexpr double kSecondsOfMultiplyAdd = 3e-11;
constexpr double kPassesWithGradient = 3;
constexpr double kSecondsOfCompilation = 0.15;
constexpr double kSecondsToCompileOp = 5e-4;

double ElementsOf(const sir::TensorMeta& meta) {
  double count = 1;
  for (const sir::Size& size : meta.shape) count *= static_cast<double>(size.hint());
  return count;
}

// For each element of its result.
double MultiplyAddsOf(const sir::Op& op) {
  using ops::Kind;
  const auto& operands = op.form.operands;
  if (operands.size() < 2 || !operands[1].meta || operands[1].meta->rank() < 2) return 0;
  const sir::TensorMeta& weights = *operands[1].meta;
  const sir::Shape& result = op.results[0].meta.shape;
  const auto per = [](double count, const sir::Size& size) {
    return count / static_cast<double>(std::max<int64_t>(size.hint(), 1));
  };
  if (ops::Is(op, Kind::kConv2d) || ops::Is(op, Kind::kConv3d))
    return per(ElementsOf(weights), weights.shape[0]);
  if (result.empty() || (!ops::Is(op, Kind::kMatmul) && !ops::Is(op, Kind::kLinear))) return 0;
  return per(static_cast<double>(weights.shape.end()[-1].hint()) *
                 static_cast<double>(weights.shape.end()[-2].hint()),
             result.back());
}

}  // namespace

double PatienceFor(const sir::Graph& graph) {
  double replay = 0;
  for (const sir::Op& op : graph.ops) {
    if (op.results.empty() || op.results[0].is_view || op.has_learned_sizes) continue;
    const sir::TensorMeta& result = op.results[0].meta;
    if (result.place != "cpu") return 0;
    replay += ElementsOf(result) *
              (kSecondsOfElement + MultiplyAddsOf(op) * kSecondsOfMultiplyAdd) *
              (result.stop_gradient ? 1 : kPassesWithGradient);
  }
  const double compilation =
      kSecondsOfCompilation + kSecondsToCompileOp * static_cast<double>(graph.ops.size());
  return replay > compilation ? replay : 0;
}

bool Generalizes(const sir::Graph& graph, const sir::Graph& older) {
  return graph.Symbols().size() > older.Symbols().size() &&
         graph.grad_enabled == older.grad_enabled &&
         std::ranges::equal(graph.ops, older.ops, {}, &sir::Op::callee, &sir::Op::callee);
}

}  // namespace sotd::compiler
