#include "translator/simulator/facts/history.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "sotd/v1/facts.pb.h"

namespace sotd::simulator {
namespace {

constexpr int kDepthOfSizes = 2;  // In a meta.

bool IsNumber(const Constant& constant) {
  return constant.Is<int64_t>() || constant.Is<Constant::BigInt>() || constant.Is<double>();
}

}  // namespace

Path StartPath(Read read, Handle key) { return ExtendPath(static_cast<Path>(read), key); }

Path ExtendPath(Path path, Path operand) {
  return absl::Hash<std::pair<Path, Path>>()({path, operand});
}

Handle KeyHandle(Knowledge& knowledge, Read read, const Constant& key) {
  const bool can_be_none = read == Read::kConstant || read == Read::kItem;
  return key.Is<Constant::None>() && !can_be_none ? kNothing : knowledge.Intern(key);
}

void History::Add(const v1::Guards& guards) {
  const int count = std::min({guards.reads_size(), guards.keys_size(), guards.tests_size(),
                              guards.expected_size(), guards.operand_counts_size()});
  std::vector<Constant> constants;
  for (const v1::Constant& constant : guards.constants()) {
    constants.push_back(Constant::FromProto(constant));
  }
  const std::vector<uint32_t> operands(guards.operands().begin(), guards.operands().end());
  std::vector<Path> paths;
  size_t next_operand = 0;
  for (int node = 0; node < count; ++node) {
    const auto read = static_cast<Read>(guards.reads(node));
    Path path = StartPath(read, KeyHandle(*knowledge_, read, constants.at(guards.keys(node))));
    for (uint32_t i = 0; i < guards.operand_counts(node); ++i) {
      path = ExtendPath(path, paths.at(operands.at(next_operand++)));
    }
    paths.push_back(path);
    if (guards.tests(node) == v1::Guards::EQUALS) {
      Note(path, constants.at(guards.expected(node)), read == Read::kMeta ? kDepthOfSizes : 0);
    }
  }
  for (const uint32_t node : guards.symbols()) symbols_.insert(paths.at(node));
}

void History::Note(Path path, const Constant& value, int depth) {
  if (IsNumber(value)) numbers_[path].push_back(value);
  const auto* tuple = value.As<Constant::Tuple>();
  for (int i = 0; depth > 0 && tuple != nullptr && i < std::ssize(tuple->items); ++i) {
    const Path item = StartPath(Read::kItem, knowledge_->Intern(Constant::Int(i)));
    Note(ExtendPath(item, path), tuple->items[i], depth - 1);
  }
}

bool History::HasVaried(Path path, const Constant& number) const {
  if (!IsNumber(number)) return false;
  const auto held = numbers_.find(path);
  return symbols_.contains(path) ||
         (held != numbers_.end() &&
          std::ranges::any_of(held->second, [&](const Constant& old) { return old != number; }));
}

bool History::MovedTogether(Path a, Path b) const {
  const auto first = numbers_.find(a);
  const auto second = numbers_.find(b);
  return first != numbers_.end() && second != numbers_.end() && first->second == second->second;
}

}  // namespace sotd::simulator
