#include "translator/compiler/ir/factoring.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "translator/compiler/ir/simplify.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

constexpr int kMostRounds = 64;
// A product does this many multiply-adds in the time of one step of a loop, which waits for memory.
constexpr int64_t kMultiplyAddsPerStep = 4;

// Where a factor stands: in an elementwise product, or on a side of a matrix product.
enum class Role : uint8_t { kElements, kLeft, kRight };
using Factor = std::pair<Role, NodeId>;

struct Summand {
  Term term;
  bool is_negative = false;
  std::vector<Factor> factors;  // Empty if something else needs the term too.
};

// Equal sums and products then have equal nodes.
Term Commuted(Primitive primitive, Term a, Term b) {
  if (primitive == Primitive::kAdd && a.id == b.id) return a * 2.0;
  const bool swaps =
      std::pair(a.Is(Primitive::kConstant), a.id) > std::pair(b.Is(Primitive::kConstant), b.id);
  return swaps ? Pointwise(primitive, {b, a}) : Pointwise(primitive, {a, b});
}

// Its result is negative only if all are.
Summand Total(std::vector<Summand> summands) {
  std::ranges::sort(summands, {},
                    [](const Summand& s) { return std::pair(s.is_negative, s.term.id); });
  Summand total = {summands[0].term, summands[0].is_negative};
  for (size_t i = 1; i < summands.size(); ++i) {
    total.term = summands[i].is_negative == total.is_negative
                     ? Commuted(Primitive::kAdd, total.term, summands[i].term)
                     : total.term - summands[i].term;
  }
  return total;
}

// The sum of matrices that are all transposed may already exist the other way round.
Summand TotalOfMatrices(std::vector<Summand> summands) {
  if (!std::ranges::all_of(summands,
                           [](const Summand& s) { return s.term.Is(Primitive::kTranspose); }))
    return Total(std::move(summands));
  for (Summand& summand : summands) summand.term = SwapLastAxes(summand.term);
  const Summand total = Total(std::move(summands));
  return {SwapLastAxes(total.term), total.is_negative};
}

// One pass over the graph.
class Factoring {
 public:
  explicit Factoring(const Graph& graph)
      : graph_(graph), uses_(graph.size()), is_inner_(graph.size()) {
    for (const NodeId output : graph.outputs) uses_[output] += 2;
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++uses_[operand];
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph[id].operands)
        is_inner_[operand] = IsSum(id) && IsSum(operand) && uses_[operand] == 1;
    }
  }

  Graph Run() && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Precision precision(builder_, graph_[id].dtype);
      const std::optional<Term> factored =
          IsSum(id) && !is_inner_[id] ? FactoredSum(id) : std::nullopt;
      terms_.push_back(factored ? *factored : Rebuilt(id));
    }
    std::vector<NodeId> outputs = graph_.outputs;
    for (NodeId& output : outputs) output = terms_[output].id;
    return builder_.Finish(outputs);
  }

 private:
  bool IsSum(NodeId id) const {
    const Node& node = graph_[id];
    return sir::IsFloat(node.dtype) &&
           (node.primitive == Primitive::kAdd || node.primitive == Primitive::kSubtract);
  }

  Term Rebuilt(NodeId id) {
    Node node = graph_[id];
    const bool commutes =
        node.primitive == Primitive::kAdd || node.primitive == Primitive::kMultiply;
    if (commutes && sir::IsFloat(node.dtype))
      return Commuted(node.primitive, terms_[node.operands[0]], terms_[node.operands[1]]);
    for (NodeId& operand : node.operands) operand = terms_[operand].id;
    return PartOfConcat(builder_.Add(std::move(node)));
  }

  std::vector<Summand> SummandsOf(NodeId root) const {
    std::vector<Summand> summands;
    for (std::vector<std::pair<NodeId, bool>> pending = {{root, false}}; !pending.empty();) {
      const auto [id, is_negative] = pending.back();
      pending.pop_back();
      const Node& node = graph_[id];
      if (id != root && !is_inner_[id]) {
        summands.push_back({terms_[id], is_negative, FactorsOf(id)});
        continue;
      }
      pending.emplace_back(node.operands[0], is_negative);
      pending.emplace_back(node.operands[1],
                           is_negative != (node.primitive == Primitive::kSubtract));
    }
    return summands;
  }

  std::vector<Factor> FactorsOf(NodeId root) const {
    const auto is_own = [&](NodeId id, Primitive primitive) {
      return uses_[id] == 1 && graph_[id].primitive == primitive;
    };
    const std::vector<NodeId>& operands = graph_[root].operands;
    if (is_own(root, Primitive::kMatMul))
      return {{Role::kLeft, terms_[operands[0]].id}, {Role::kRight, terms_[operands[1]].id}};
    if (!is_own(root, Primitive::kMultiply)) return {};
    std::vector<Factor> factors;
    for (std::vector<NodeId> pending = operands; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (is_own(id, Primitive::kMultiply)) {
        pending.insert(pending.end(), graph_[id].operands.begin(), graph_[id].operands.end());
      } else {
        factors.emplace_back(Role::kElements, terms_[id].id);
      }
    }
    std::ranges::sort(factors);
    return factors;
  }

  // Among equals it is the latest.
  static std::optional<Factor> CommonestFactor(const std::vector<Summand>& summands) {
    std::map<Factor, int> counts;
    for (const Summand& summand : summands) {
      for (const auto& factor : std::set(summand.factors.begin(), summand.factors.end()))
        ++counts[factor];
    }
    std::optional<Factor> best;
    int most = 2;
    for (const auto& [factor, count] : counts) {
      if (count >= most) best = factor;
      most = std::max(most, count);
    }
    return best;
  }

  Summand Without(Summand summand, const Factor& common) {
    summand.factors.erase(std::ranges::find(summand.factors, common));
    summand.term = {&builder_, summand.factors[0].second};
    for (size_t i = 1; i < summand.factors.size(); ++i)
      summand.term =
          Commuted(Primitive::kMultiply, summand.term, {&builder_, summand.factors[i].second});
    return summand;
  }

  // Nothing if the summands share no factor.
  std::optional<Term> FactoredSum(NodeId id) {
    std::vector<Summand> summands = SummandsOf(id);
    if (!CommonestFactor(summands)) return std::nullopt;
    while (const std::optional<Factor> common = CommonestFactor(summands)) {
      std::vector<Summand> cofactors;
      std::erase_if(summands, [&](const Summand& summand) {
        const bool has_it = std::ranges::count(summand.factors, *common) != 0;
        if (has_it) cofactors.push_back(Without(summand, *common));
        return has_it;
      });
      const auto [role, shared] = std::pair(common->first, Term{&builder_, common->second});
      Summand sum = role == Role::kElements ? Total(cofactors) : TotalOfMatrices(cofactors);
      sum.term = role == Role::kElements ? Commuted(Primitive::kMultiply, shared, sum.term)
                 : role == Role::kLeft   ? MatMul(shared, sum.term)
                                         : MatMul(sum.term, shared);
      summands.push_back(std::move(sum));
    }
    const Summand total = Total(std::move(summands));
    return total.is_negative ? -total.term : total.term;
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<bool> is_inner_;  // It is a sum that only another sum uses.
  Builder builder_;
  std::vector<Term> terms_;
};

}  // namespace

Graph Factored(const Graph& graph) {
  Graph best = Factoring(Simplified(graph)).Run();
  for (int round = 1; round < kMostRounds; ++round) {
    Graph next = Factoring(best).Run();
    if (WorkOf(next) >= WorkOf(best)) break;
    best = std::move(next);
  }
  return best;
}

int64_t WorkOf(const Graph& graph) {
  int64_t work = 0;
  for (const Node& node : graph.nodes) {
    if (TraitsOf(node.primitive).cost == PrimitiveTraits::kFree) continue;
    const int64_t depth =
        node.primitive == Primitive::kMatMul ? Typical(graph[node.operands[0]].shape.back()) : 0;
    work += Typical(CountOf(node.shape)) * (kMultiplyAddsPerStep + depth);
  }
  return work;
}

}  // namespace sotd::compiler
