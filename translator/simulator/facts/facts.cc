#include "translator/simulator/facts/facts.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/helpers.h"
#include "sotd/v1/facts.pb.h"
#include "translator/simulator/exits.h"

namespace sotd::simulator {
namespace {

// The worker's answer where only Python code could tell whether a dict or set has the key.
bool IsUndecided(const Constant* item) {
  const auto* named = item == nullptr ? nullptr : item->As<Constant::Named>();
  return named != nullptr && named->name == helpers::native::kUndecided;
}

}  // namespace

static_assert(static_cast<int>(Read::kUnshared) == v1::Read_MAX, "proto/read.h is out of date");

uint32_t Facts::NodeFor(Read read, const Operands& operands, const Constant& key) {
  const Handle key_handle = KeyHandle(*knowledge_, read, key);
  Handles identity = {static_cast<Handle>(read), key_handle};
  for (const Fact operand : operands) identity.push_back(operand.node);
  if (nodes_.size() >= kMaxFacts && is_limited_) {
    Refuse(Reason::kBudget, absl::StrCat("more than ", kMaxFacts, " facts"));
  }
  const auto [entry, is_new] = node_numbers_.try_emplace(identity, nodes_.size());
  if (is_new) {
    Path path = StartPath(*knowledge_, read, key_handle);
    for (const Fact operand : operands) path = ExtendPath(path, nodes_[operand.node].path);
    nodes_.push_back({read, Handles(identity.begin() + 2, identity.end()), key_handle, path});
  }
  return entry->second;
}

std::optional<Fact> Facts::Follow(Read read, const Operands& operands, const Constant& key) {
  const uint32_t number = NodeFor(read, operands, key);
  Node& node = nodes_[number];
  if (!node.found) {
    Handles handles;
    for (const Fact operand : operands) handles.push_back(operand.handle);
    node.found = knowledge_->Find(read, handles, node.key);
  }
  if (*node.found == kNothing) return std::nullopt;
  if (read == Read::kItem && IsUndecided(knowledge_->KnownConstantOf(*node.found))) {
    node.is_specialized = true;
    Refuse(Reason::kHashing, "a key that has the hash of one with its own `__eq__`");
  }
  return Fact{number, *node.found};
}

Fact Facts::FollowUnasked(Read read, const Operands& operands, const Constant& key) {
  return {NodeFor(read, operands, key), kNothing};
}

Fact Facts::Literal(const Constant& constant) {
  const uint32_t number = NodeFor(Read::kConstant, {}, constant);
  return {number, nodes_[number].key};
}

const Constant& Facts::Specialize(Fact fact) {
  const Constant* constant = knowledge_->ConstantOf(fact.handle);
  if (constant == nullptr) {
    throw Abort{absl::InvalidArgumentError("the worker's answers lack a constant")};
  }
  Node& node = nodes_[fact.node];
  node.is_specialized = node.read != Read::kConstant;
  return *constant;
}

bool Facts::Holds(Read read, const Operands& operands) {
  const std::optional<Fact> outcome = Follow(read, operands);
  return outcome && Specialize(*outcome) == Constant::Bool(true);
}

void Facts::RequireSame(Fact fact, Fact earlier) {
  if (fact.node == earlier.node) return;
  // A node can refer only to those before it.
  if (fact.node > earlier.node && !nodes_[fact.node].same_as) {
    nodes_[fact.node].same_as = earlier.node;
  } else {
    Holds(Read::kDistinct, {fact, earlier});
  }
}

bool Facts::IsResultOf(Fact fact, std::string_view callee) const {
  const Node& node = nodes_[fact.node];
  return node.read == Read::kCall &&
         nodes_[node.operands[0]].key == knowledge_->Intern(Constant::Name(std::string(callee)));
}

Path Facts::PathOf(Fact fact, std::initializer_list<int> items) const {
  Path path = nodes_[fact.node].path;
  for (const int item : items) path = PathOfItem(*knowledge_, path, item);
  return path;
}

void Facts::ToProto(v1::Guards* guards) const {
  absl::flat_hash_map<Handle, uint32_t> indices;
  const auto index_of = [&](Handle handle) {
    const Constant& constant = handle == kNothing ? Constant() : *knowledge_->ConstantOf(handle);
    const auto [entry, is_new] = indices.try_emplace(knowledge_->Intern(constant), indices.size());
    if (is_new) constant.ToProto(guards->add_constants());
    return entry->second;
  };
  for (const Node& node : nodes_) {
    if (node.is_symbol) guards->add_symbols(guards->reads_size());
    guards->add_reads(static_cast<v1::Read>(node.read));
    guards->add_keys(index_of(node.key));
    guards->add_operand_counts(node.operands.size());
    guards->mutable_operands()->Add(node.operands.begin(), node.operands.end());
    if (node.found == kNothing) {
      guards->add_tests(v1::Guards::ABSENT);
      guards->add_expected(0);
    } else if (node.found && node.is_specialized) {
      guards->add_tests(v1::Guards::EQUALS);
      guards->add_expected(index_of(*node.found));
    } else {
      guards->add_tests(node.same_as ? v1::Guards::SAME : v1::Guards::FOUND);
      guards->add_expected(node.same_as.value_or(0));
    }
  }
}

}  // namespace sotd::simulator
