#include "translator/compiler/partition/exactness.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

namespace sotd::compiler {
namespace {

bool GivesFloats(const sir::Op& op) {
  return !op.results.empty() && sir::IsFloat(op.results[0].meta.dtype);
}

bool Decides(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"ceil", "equal", "floor", "floor_divide", "greater_equal", "greater_than", "less_equal",
       "less_than", "not_equal", "remainder", "round", "sign"});
  return op.form.name == "cast" ? !GivesFloats(op) : std::ranges::count(kForms, op.form.name) != 0;
}

// Whether kernels and Paddle each come near the true result in their own way.
bool Approximates(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"celu",        "cos",        "dropout",     "elu",        "erf",     "exp",      "expm1",
       "gelu",        "hardswish",  "interpolate", "log",        "log10",   "log1p",    "log2",
       "log_softmax", "logsigmoid", "logsumexp",   "mish",       "p_norm",  "pow",      "rsqrt",
       "selu",        "sigmoid",    "silu",        "sin",        "softmax", "softplus", "sqrt",
       "swiglu",      "swish",      "tanh",        "tanh_shrink"});
  return GivesFloats(op) && std::ranges::count(kForms, op.form.name) != 0;
}

// Whether the op is too costly to leave to Paddle, and adds in an order of its own.
bool Reorders(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"addmm", "batch_norm", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "einsum",
       "group_norm", "instance_norm", "layer_norm", "linear", "matmul", "rnn"});
  return std::ranges::count(kForms, op.form.name) != 0;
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
    if (!Reorders(op) && !MarksAnArgument(differs, op)) continue;
    for (const sir::Result& result : op.results) {
      differs[result.value] = sir::IsFloat(result.meta.dtype);
    }
  }
  std::vector<bool> must_be_exact(graph.values.size());
  const auto is_wanted = [&](const sir::Result& result) {
    return must_be_exact[result.value] && sir::IsFloat(result.meta.dtype);
  };
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (!Decides(*op) && std::ranges::none_of(op->results, is_wanted)) continue;
    if (MarksAnArgument(differs, *op)) continue;
    for (const sir::Argument& argument : op->arguments) {
      argument.ForEachValue([&](sir::ValueId value) { must_be_exact[value] = true; });
    }
    if (Approximates(*op)) op->form = {};
  }
  return graph;
}

}  // namespace sotd::compiler
