#include "translator/sir/analysis/rule.h"

namespace sotd::sir {
namespace {

LeafTable MakeLeafTable() {
  LeafTable table;
  for (const auto family :
       {BinaryRules, ConvolutionRules, CreationRules, ImageRules, IndexingRules, JoiningRules,
        LookupRules, LossRules, MatrixRules, NormalizationRules, OrderingRules, RecurrentRules,
        ReductionRules, StateRules, UnaryRules, ViewRules}) {
    for (Rule& rule : family()) {
      if (rule.form.empty()) rule.form = rule.callee;
      const std::string name(rule.callee);
      const Signature signature = ParseSignature(rule.signature);
      table.emplace(name, Leaf{rule, signature, false});
      if ((rule.traits & (kInPlaceToo | kReshapes)) != 0)
        table.emplace(name + "_", Leaf{rule, signature, true});
    }
  }
  return table;
}

}  // namespace

std::string_view OpName(std::string_view callee) {
  if (!callee.starts_with("ops.") && !callee.starts_with("eager_ops.")) return {};
  return callee.substr(callee.find('.') + 1);
}

const LeafTable& Leaves() {
  static const LeafTable& table = *new LeafTable(MakeLeafTable());
  return table;
}

const Leaf* FindLeaf(std::string_view callee) {
  const LeafTable& table = Leaves();
  const std::string_view op = OpName(callee);
  // Bare names are Python's built-ins, and some of them are spelled like ops.
  const bool is_qualified = callee.find('.') != std::string_view::npos;
  const bool is_op = !op.empty() && op.find('.') == std::string_view::npos && op != "setattr";
  if (!is_qualified && callee != "setattr") return nullptr;
  const auto found = table.find(is_op ? op : callee);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace sotd::sir
