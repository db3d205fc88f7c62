#include "translator/sir/analysis/op_set.h"

namespace sotd::sir {

std::string_view OpName(std::string_view callee) {
  if (!callee.starts_with("ops.") && !callee.starts_with("eager_ops.")) return {};
  return callee.substr(callee.find('.') + 1);
}

void OpSet::Add(const Rule& rule) {
  const std::string name(rule.callee);
  const Signature signature = ParseSignature(rule.signature);
  for (const Parameter& parameter : signature) parameters_.insert(parameter.names[0]);
  ((rule.traits & kSparse) != 0 ? sparse_leaves_ : leaves_)
      .emplace(name, Leaf{rule, signature, false});
  if ((rule.traits & (kInPlaceToo | kReshapes)) != 0) {
    leaves_.emplace(name + "_", Leaf{rule, signature, true});
  }
}

const Leaf* OpSet::Find(std::string_view callee, bool is_sparse) const {
  const std::string_view op = OpName(callee);
  // Bare names are Python's built-ins, and some of them are spelled like ops.
  const bool is_qualified = callee.find('.') != std::string_view::npos;
  const bool is_op = !op.empty() && op.find('.') == std::string_view::npos && op != "setattr";
  if (!is_qualified && callee != "setattr") return nullptr;
  const auto& leaves = is_sparse ? sparse_leaves_ : leaves_;
  const auto found = leaves.find(is_op ? op : callee);
  return found == leaves.end() ? nullptr : &found->second;
}

bool OpSet::IsLeaf(std::string_view callee) const {
  return !OpName(callee).empty() || callee.starts_with("legacy_ops.") ||
         (callee != "setattr" && Find(callee) != nullptr) ||
         Find(callee, /*is_sparse=*/true) != nullptr;
}

bool OpSet::IsWorkspace(std::string_view callee, size_t position) const {
  const Leaf* leaf = Find(callee);
  return leaf != nullptr && position < leaf->signature.size() &&
         leaf->signature[position].type == Parameter::Type::kWorkspace;
}

}  // namespace sotd::sir
