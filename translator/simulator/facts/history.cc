#include "translator/simulator/facts/history.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "sotd/v1/facts.pb.h"

namespace sotd::simulator {
namespace {

constexpr int kDepthOfSizes = 2;  // A meta is a tuple that holds the tuple of sizes.
constexpr size_t kManySiblings = 16;

size_t Mixed(size_t a, size_t b) { return absl::Hash<std::pair<size_t, size_t>>()({a, b}); }

bool IsNumber(const Constant& constant) {
  return constant.Is<int64_t>() || constant.Is<Constant::BigInt>() || constant.Is<double>();
}

}  // namespace

Path StartPath(Knowledge& knowledge, Read read, Handle key) {
  const bool is_index = read == Read::kItem && knowledge.ConstantOf(key)->Is<int64_t>();
  const auto kind = static_cast<size_t>(read);
  return {Mixed(kind, key), Mixed(kind, is_index ? kNothing : key), read == Read::kMeta};
}

Path ExtendPath(Path path, Path operand) {
  // The index of an axis stays in the pattern: one axis varying says nothing of another.
  const size_t step = operand.is_in_meta ? path.exact : path.pattern;
  return {Mixed(path.exact, operand.exact), Mixed(step, operand.pattern),
          path.is_in_meta || operand.is_in_meta};
}

Path PathOfItem(Knowledge& knowledge, Path container, int index) {
  const Handle key = knowledge.Intern(Constant::Int(index));
  return ExtendPath(StartPath(knowledge, Read::kItem, key), container);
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
  const Constant equals = Constant::Name("_operator.eq");
  std::map<uint32_t, uint32_t> leaders;  // For each symbol, the first one that it had to equal.
  for (const uint32_t node : guards.symbols()) leaders[node] = node;
  std::vector<Path> paths;
  size_t next_operand = 0;
  for (int node = 0; node < count; ++node) {
    const auto read = static_cast<Read>(guards.reads(node));
    const Handle key = KeyHandle(*knowledge_, read, constants.at(guards.keys(node)));
    Path path = StartPath(*knowledge_, read, key);
    Handles own;
    for (uint32_t i = 0; i < guards.operand_counts(node); ++i) {
      own.push_back(operands.at(next_operand++));
      path = ExtendPath(path, paths.at(own.back()));
    }
    paths.push_back(path);
    if (guards.tests(node) != v1::Guards::EQUALS) continue;
    const Constant& expected = constants.at(guards.expected(node));
    Note(path, expected, read == Read::kMeta ? kDepthOfSizes : 0);
    if (read == Read::kCall && own.size() == 3 && leaders.contains(own[1]) &&
        leaders.contains(own[2]) && constants.at(guards.keys(own[0])) == equals &&
        expected == Constant::Bool(true)) {
      leaders[own[1]] = leaders[own[2]] = std::min(leaders[own[1]], leaders[own[2]]);
    }
  }
  NoteSymbols(paths, leaders);
}

void History::Note(Path path, const Constant& value, int depth) {
  if (IsNumber(value)) pasts_[path.exact].numbers.push_back(value);
  const auto* tuple = value.As<Constant::Tuple>();
  for (int i = 0; depth > 0 && tuple != nullptr && i < std::ssize(tuple->items); ++i) {
    Note(PathOfItem(*knowledge_, path, i), tuple->items[i], depth - 1);
  }
}

void History::NoteSymbols(const std::vector<Path>& paths,
                          const std::map<uint32_t, uint32_t>& leaders) {
  absl::flat_hash_map<size_t, std::vector<uint32_t>> patterns;
  for (const auto& [node, leader] : leaders) {
    pasts_[paths.at(node).exact].symbols.push_back(paths.at(leader).exact);
    patterns[paths[node].pattern].push_back(leader);
  }
  for (const auto& [pattern, members] : patterns) {
    if (members.size() < kManySiblings) continue;
    varying_patterns_.insert(pattern);
    if (std::ranges::min(members) != std::ranges::max(members)) ragged_patterns_.insert(pattern);
  }
}

bool History::HasVaried(Path path, const Constant& number) const {
  if (!IsNumber(number)) return false;
  if (varying_patterns_.contains(path.pattern)) return true;
  const auto past = pasts_.find(path.exact);
  const auto differs = [&](const Constant& old) { return old != number; };
  return past != pasts_.end() &&
         (!past->second.symbols.empty() || std::ranges::any_of(past->second.numbers, differs));
}

bool History::MovedTogether(Path a, Path b) const {
  if (ragged_patterns_.contains(a.pattern) || ragged_patterns_.contains(b.pattern)) return false;
  const auto first = pasts_.find(a.exact);
  const auto second = pasts_.find(b.exact);
  return first != pasts_.end() && second != pasts_.end() && !first->second.numbers.empty() &&
         first->second.numbers == second->second.numbers &&
         first->second.symbols == second->second.symbols;
}

}  // namespace sotd::simulator
