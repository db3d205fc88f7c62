#include "translator/ops/saves.h"

#include "translator/ops/traits.h"

namespace sotd::ops {

Saves SavesOf(const sir::Op& op) {
  if (!op.form.exists() || !IsRecorded(op)) return {};
  Saves saves = DefinitionOf(op.form)->saves(op);
  const auto is_no_tensor = [&](size_t position) {
    return position >= op.form.operands.size() || !op.form.operands[position].is_tensor();
  };
  std::erase_if(saves.operands, is_no_tensor);
  std::erase_if(saves.copied, is_no_tensor);
  std::erase_if(saves.decisive, is_no_tensor);
  if (op.is_of_paddle_3_2 ? Is(op, Kind::kMultiply) : Has(op, kKeepsStrided)) return saves;
  for (const size_t position : std::set(saves.operands)) {
    const sir::TensorMeta meta = op.form.operands[position].meta.value_or(sir::TensorMeta{});
    if (!meta.strides || meta.IsSurelyContiguous() || saves.strided.contains(position)) continue;
    saves.operands.erase(position);
    saves.copied.insert(position);
  }
  return saves;
}

Saves KeepsNothing(const sir::Op& /*op*/) { return {}; }
Saves KeepsFirst(const sir::Op& /*op*/) { return {.operands = {0}}; }
Saves KeepsSecond(const sir::Op& /*op*/) { return {.operands = {1}}; }
Saves KeepsOperands(const sir::Op& op) { return {.operands = OperandsFrom(op, 0)}; }
Saves KeepsResult(const sir::Op& /*op*/) { return {.results = {0}}; }
Saves KeepsResultAndFirst(const sir::Op& /*op*/) { return {.operands = {0}, .results = {0}}; }
Saves KeepsPositions(const sir::Op& /*op*/) { return {.results = {1}}; }
Saves KeepsFactors(const sir::Op& op) { return KeepsFactorsAt(op, 0); }
Saves CopiesAll(const sir::Op& op) { return {.copied = OperandsFrom(op, 0)}; }

Saves KeepsFactorsAt(const sir::Op& op, size_t first) {
  Saves saves;
  if (NeedsGradient(op, first)) saves.operands.insert(first + 1);
  if (NeedsGradient(op, first + 1)) saves.operands.insert(first);
  return saves;
}

bool NeedsGradient(const sir::Op& op, size_t position) {
  const std::optional<sir::TensorMeta>& meta = op.form.operands[position].meta;
  return meta && !meta->stop_gradient;
}

std::set<size_t> OperandsFrom(const sir::Op& op, size_t first) {
  std::set<size_t> positions;
  for (size_t i = first; i < op.form.operands.size(); ++i) positions.insert(i);
  return positions;
}

}  // namespace sotd::ops
