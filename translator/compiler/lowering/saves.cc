#include "translator/compiler/lowering/saves.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"

namespace sotd::compiler {
namespace {

using SaveRule = Saves (*)(const sir::Op& op);

bool NeedsGradient(const sir::Op& op, size_t position) {
  const std::optional<sir::TensorMeta>& meta = op.form.operands[position].meta;
  return meta && !meta->stop_gradient;
}

std::set<size_t> PositionsFrom(const sir::Op& op, size_t first) {
  std::set<size_t> positions;
  for (size_t i = first; i < op.form.operands.size(); ++i) positions.insert(i);
  return positions;
}

Saves SavesNothing(const sir::Op& /*op*/) { return {}; }

template <size_t... kPositions>
Saves SavesOperands(const sir::Op& /*op*/) {
  return {.operands = {kPositions...}};
}

template <size_t kResult, size_t... kPositions>
Saves SavesResult(const sir::Op& /*op*/) {
  return {.operands = {kPositions...}, .results = {kResult}};
}

Saves DigestsAll(const sir::Op& op) { return {.digested = PositionsFrom(op, 0)}; }

// The gradient of each factor reads the other.
template <size_t kFirst>
Saves SavesFactors(const sir::Op& op) {
  Saves saves;
  if (NeedsGradient(op, kFirst)) saves.operands.insert(kFirst + 1);
  if (NeedsGradient(op, kFirst + 1)) saves.operands.insert(kFirst);
  return saves;
}

Saves SavesOfDivide(const sir::Op& op) {
  return NeedsGradient(op, 1) ? SavesResult<0, 1>(op) : SavesOperands<1>(op);
}

Saves SavesOfLayerNorm(const sir::Op& /*op*/) {
  return {.operands = {0, 1}, .digested = {0}, .decisive = {1}};
}

Saves SavesOfInstanceNorm(const sir::Op& /*op*/) {
  return {.operands = {0, 1}, .digested = {0}, .decisive = {0, 1, 2}};
}

Saves SavesOfGroupNorm(const sir::Op& /*op*/) {
  return {.operands = {1, 2}, .results = {0}, .digested = {0}};
}

Saves SavesOfBatchNorm(const sir::Op& op) {
  Saves saves = NeedsGradient(op, 3) ? SavesOperands<0, 1, 2, 3>(op) : SavesOperands<2, 3>(op);
  if (op.form.Get<bool>("training")) saves = {.operands = {0, 3}, .digested = {0}};
  saves.decisive = {3, 4};
  return saves;
}

Saves SavesOfLikelihood(const sir::Op& /*op*/) { return {.operands = {1, 2}, .digested = {1, 2}}; }

Saves SavesOfRecurrence(const sir::Op& op) {
  const size_t first_weight = op.form.Get<std::string>("mode") == "LSTM" ? 4 : 3;
  return {.operands = PositionsFrom(op, 0),
          .results = {0},
          .digested = PositionsFrom(op, 0),
          .decisive = PositionsFrom(op, first_weight)};
}

// Paddle reads a tensor without axes as a number, and broadcasts the others into copies.
Saves SavesOfIndexing(const sir::Op& op) {
  const size_t first = 1 + op.form.Get<sir::Ints>("position_axes").size();
  Saves saves = {.operands = PositionsFrom(op, first), .digested = PositionsFrom(op, 1)};
  const auto shape = [&](size_t i) {
    return op.form.operands[i].meta.value_or(sir::TensorMeta{}).shape;
  };
  if (!std::ranges::all_of(saves.operands, [&](size_t i) { return shape(i) == shape(first); })) {
    saves.operands.clear();
  }
  for (const size_t position : saves.operands) saves.digested.erase(position);
  return saves;
}

// Paddle keeps each factor as a stack of matrices: a view if its axes are in that order already,
// and otherwise a copy.
Saves SavesOfEinsum(const sir::Op& op) {
  const std::vector<std::string> words =
      absl::StrSplit(op.form.Get<std::string>("equation"), absl::ByAnyChar(",->"));
  if (op.form.operands.size() == 1) return {};
  const auto has = [](const std::string& word, char letter) {
    return word.find(letter) != std::string::npos;
  };
  std::string batch, rows, depth, columns;
  for (const char letter : words[0]) {
    const bool stays = has(words.back(), letter);
    if (has(words[1], letter)) {
      (stays ? batch : depth) += letter;
    } else if (stays) {
      rows += letter;
    }
  }
  for (const char letter : words[1]) {
    if (!has(words[0], letter) && has(words.back(), letter)) columns += letter;
  }
  Saves saves;
  for (const size_t side : SavesFactors<0>(op).operands) {
    const bool is_view =
        words[side] == (side == 0 ? batch + rows + depth : batch + depth + columns) &&
        op.form.operands[side].meta.value_or(sir::TensorMeta{}).IsSurelyContiguous();
    (is_view ? saves.operands : saves.digested).insert(side);
  }
  return saves;
}

std::map<std::string, SaveRule, std::less<>> SaveRules() {
  const std::vector<std::pair<SaveRule, std::string_view>> rows = {
      {SavesNothing,
       "adaptive_avg_pool2d adaptive_avg_pool3d add add_n avg_pool2d avg_pool3d cast ceil "
       "channel_shuffle concat contiguous copy cumsum dropout expand flip floor identity index "
       "interpolate label_smooth mean pad pixel_shuffle pixel_unshuffle repeat_interleave reshape "
       "roll round scale set_index sign split stack subtract sum tile transpose tril triu unbind"},
      {SavesOperands<0>,
       "abs celu clip cos embedding erf gelu hardshrink hardswish hardtanh leaky_relu log log10 "
       "log1p log2 logsigmoid mish sin softplus softshrink softsign square swish tanh_shrink "
       "where"},
      {SavesOperands<1>,
       "gather gather_nd index_add kldiv_loss put_along_axis scatter scatter_nd_add set_where "
       "take_along_axis"},
      {SavesOperands<0, 1>,
       "bce_loss fmax fmin maximum minimum pow prelu sigmoid_cross_entropy_with_logits swiglu"},
      {SavesResult<0>,
       "exp expm1 hardsigmoid log_softmax reciprocal relu relu6 rsqrt selu sigmoid softmax "
       "sqrt tanh"},
      {SavesResult<0, 0>, "amax amin elu logsumexp max max_pool2d max_pool3d min p_norm prod silu"},
      {SavesResult<0, 1>, "softmax_cross_entropy"},
      {SavesResult<1>, "sort topk"},
      {SavesFactors<0>, "conv2d conv2d_transpose conv3d conv3d_transpose linear matmul multiply"},
      {SavesFactors<1>, "addmm"},
      {SavesOfDivide, "divide"},
      {SavesOfLayerNorm, "layer_norm"},
      {SavesOfInstanceNorm, "instance_norm"},
      {SavesOfGroupNorm, "group_norm"},
      {SavesOfBatchNorm, "batch_norm"},
      {SavesOfLikelihood, "nll_loss"},
      {SavesOfRecurrence, "rnn"},
      {SavesOfIndexing, "index_by_tensors"},
      {SavesOfEinsum, "einsum"},
  };
  std::map<std::string, SaveRule, std::less<>> rules;
  for (const auto& [rule, forms] : rows) {
    for (const auto form : absl::StrSplit(std::string(forms), ' ')) rules.emplace(form, rule);
  }
  return rules;
}

// Of a strided operand, most ops keep a contiguous copy.
bool KeepsStridedView(const sir::Op& op, size_t position) {
  static const auto* const kForms = new std::set<std::string>(absl::StrSplit(
      "abs amax amin celu cos divide einsum elu fmax fmin hardtanh leaky_relu linear log log10 "
      "log1p log2 logsigmoid matmul max maximum min minimum mish multiply prod silu sin softplus "
      "softshrink softsign square swiglu",
      ' '));
  const std::string& form = op.form.name;
  if (form == "conv2d") return op.callee != "ops.depthwise_conv2d";
  if (form == "where") return op.callee == "ops.masked_fill";
  // Nor are optional operands copied, or those in a list.
  if (form == "nll_loss") return position == 2;
  if (form == "rnn" || (form.ends_with("_norm") && form != "p_norm")) return position > 0;
  return kForms->contains(form);
}

}  // namespace

Saves SavesOf(const sir::Op& op) {
  static const auto* const kRules = new std::map(SaveRules());
  if (op.results.empty() || op.results[0].meta.stop_gradient) return {};
  // For an op without a row, keeping a copy of everything is safe.
  const auto rule = kRules->find(op.form.name);
  Saves saves = rule == kRules->end() ? DigestsAll(op) : rule->second(op);
  const auto is_no_tensor = [&](size_t position) {
    return position >= op.form.operands.size() || !op.form.operands[position].is_tensor();
  };
  std::erase_if(saves.operands, is_no_tensor);
  std::erase_if(saves.digested, is_no_tensor);
  std::erase_if(saves.decisive, is_no_tensor);
  for (const size_t position : std::set(saves.operands)) {
    const sir::TensorMeta meta = op.form.operands[position].meta.value_or(sir::TensorMeta{});
    if (!meta.strides || meta.IsSurelyContiguous() || KeepsStridedView(op, position)) continue;
    saves.operands.erase(position);
    saves.digested.insert(position);
  }
  return saves;
}

}  // namespace sotd::compiler
