#include "translator/simulator/facts/facts.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "sotd/v1/facts.pb.h"
#include "translator/simulator/exits.h"

namespace sotd::simulator {
namespace {

size_t ExtendPath(size_t path, size_t part) {
  return absl::Hash<std::pair<size_t, size_t>>()({path, part});
}

Handle KeyHandle(Knowledge& knowledge, Read read, const Constant& key) {
  const bool can_be_none = read == Read::kConstant || read == Read::kItem;
  return key.Is<Constant::None>() && !can_be_none ? kNothing : knowledge.Intern(key);
}

bool IsNumber(const Constant& constant) {
  return constant.Is<int64_t>() || constant.Is<Constant::BigInt>() || constant.Is<double>();
}

}  // namespace

void History::Add(const v1::Guards& guards) {
  const int count = std::min({guards.reads_size(), guards.keys_size(), guards.tests_size(),
                              guards.expected_size(), guards.operand_counts_size()});
  std::vector<Constant> constants;
  for (const v1::Constant& constant : guards.constants()) {
    constants.push_back(Constant::FromProto(constant));
  }
  const std::vector<uint32_t> operands(guards.operands().begin(), guards.operands().end());
  std::vector<size_t> paths;
  size_t next_operand = 0;
  for (int node = 0; node < count; ++node) {
    const auto read = static_cast<Read>(guards.reads(node));
    size_t path = ExtendPath(static_cast<size_t>(read),
                             KeyHandle(*knowledge_, read, constants.at(guards.keys(node))));
    for (uint32_t i = 0; i < guards.operand_counts(node); ++i) {
      path = ExtendPath(path, paths.at(operands.at(next_operand++)));
    }
    paths.push_back(path);
    if (guards.tests(node) != v1::Guards::EQUALS) continue;
    const Constant& value = constants.at(guards.expected(node));
    if (IsNumber(value)) numbers_[path].push_back(value);
  }
}

bool History::HeldOtherThan(size_t path, const Constant& number) const {
  const auto held = numbers_.find(path);
  return held != numbers_.end() &&
         std::ranges::any_of(held->second, [&](const Constant& old) { return old != number; });
}

uint32_t Facts::NodeFor(Read read, const Operands& operands, const Constant& key) {
  const Handle key_handle = KeyHandle(*knowledge_, read, key);
  Handles identity = {static_cast<Handle>(read), key_handle};
  for (const Fact operand : operands) identity.push_back(operand.node);
  if (nodes_.size() >= kMaxFacts && is_limited_) {
    Refuse(Reason::kBudget, absl::StrCat("more than ", kMaxFacts, " facts"));
  }
  const auto [entry, is_new] = node_numbers_.try_emplace(identity, nodes_.size());
  if (is_new) {
    size_t path = ExtendPath(static_cast<size_t>(read), key_handle);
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
  return *node.found == kNothing ? std::nullopt : std::optional(Fact{number, *node.found});
}

Fact Facts::Point(Read read, const Operands& operands, const Constant& key) {
  return {NodeFor(read, operands, key), kNothing};
}

Fact Facts::Literal(const Constant& constant) {
  const uint32_t number = NodeFor(Read::kConstant, {}, constant);
  return {number, nodes_[number].key};
}

const Constant& Facts::Pin(Fact fact) {
  const Constant* constant = knowledge_->ConstantOf(fact.handle);
  if (constant == nullptr) {
    throw Abort{absl::InvalidArgumentError("the worker's answers lack a constant")};
  }
  Node& node = nodes_[fact.node];
  node.pinned = node.read != Read::kConstant;
  return *constant;
}

bool Facts::Holds(Read read, const Operands& operands) {
  const std::optional<Fact> outcome = Follow(read, operands);
  return outcome && Pin(*outcome) == Constant::Bool(true);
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

bool Facts::HasVaried(Fact fact, const Constant& value) const {
  return IsNumber(value) && history_->HeldOtherThan(nodes_[fact.node].path, value);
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
    guards->add_reads(static_cast<v1::Read>(node.read));
    guards->add_keys(index_of(node.key));
    guards->add_operand_counts(node.operands.size());
    guards->mutable_operands()->Add(node.operands.begin(), node.operands.end());
    if (node.found == kNothing) {
      guards->add_tests(v1::Guards::ABSENT);
      guards->add_expected(0);
    } else if (node.found && node.pinned) {
      guards->add_tests(v1::Guards::EQUALS);
      guards->add_expected(index_of(*node.found));
    } else {
      guards->add_tests(node.same_as ? v1::Guards::SAME : v1::Guards::FOUND);
      guards->add_expected(node.same_as.value_or(0));
    }
  }
}

}  // namespace sotd::simulator
