#include "translator/compiler/autodiff/gradient.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "translator/compiler/autodiff/rules.h"
#include "translator/compiler/autodiff/tangents.h"
#include "translator/compiler/ir/simplify.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

// Products shallower than this spend more time on their result than on arithmetic.
constexpr int64_t kShallowProduct = 64;

// What the users of one node hand back to it.
struct Contributions {
  std::vector<Term> whole;
  std::map<int64_t, std::vector<Piece>> pieces_by_axis;
};

// Lays pieces side by side, in as many tensors as their overlaps call for. A symbolic gap may be
// empty.
void JoinPieces(std::vector<Piece> pieces, int64_t axis, const Size& size,
                std::vector<Term>& whole) {
  std::stable_sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
    return Typical(a.start) < Typical(b.start);
  });
  while (!pieces.empty()) {
    std::vector<Term> parts;
    std::vector<Piece> overlapping;
    Size end = 0;
    for (const Piece& piece : pieces) {
      const Size gap = piece.start - end;
      if (!parts.empty() && !(gap.is_constant() && gap.hint() >= 0)) {
        overlapping.push_back(piece);
        continue;
      }
      if (gap != 0) parts.push_back(ZerosAlong(piece.gradient, axis, gap));
      parts.push_back(piece.gradient);
      end = piece.start + piece.gradient.shape()[axis];
    }
    if (end != size) parts.push_back(ZerosAlong(parts[0], axis, size - end));
    whole.push_back(Concat(parts, axis));
    pieces = std::move(overlapping);
  }
}

// A weight that a loop uses gets a shallow product from each turn. Their sum is one deep product.
void MergeShallowProducts(std::vector<Term>& summands) {
  std::vector<Term> lefts;
  std::vector<Term> rights;
  std::vector<Term> merged;
  for (const Term summand : summands) {
    if (summand.Is(Primitive::kMatMul) && summand.rank() == 2 &&
        Typical(summand.operand(1).shape()[0]) < kShallowProduct) {
      lefts.push_back(SwapLastAxes(summand.operand(0)));
      rights.push_back(summand.operand(1));
    } else {
      merged.push_back(summand);
    }
  }
  if (lefts.size() < 2) return;
  merged.push_back(MatMul(SwapLastAxes(Concat(lefts, 0)), Concat(rights, 0)));
  summands = std::move(merged);
}

Term Total(Contributions contributions, const Shape& shape) {
  std::vector<Term>& summands = contributions.whole;
  for (auto& [axis, pieces] : contributions.pieces_by_axis) {
    JoinPieces(std::move(pieces), axis, shape[axis], summands);
  }
  MergeShallowProducts(summands);
  Term total = summands[0];
  for (size_t i = 1; i < summands.size(); ++i) total = total + summands[i];
  return total;
}

}  // namespace

Differentiator::Differentiator(Builder& builder, std::vector<NodeId> sources, Options options)
    : sources_(std::move(sources)), options_(std::move(options)), is_source_(builder.size()) {
  for (const NodeId source : sources_) is_source_[source] = true;
  leads_to_source_ = is_source_;
  for (NodeId id = 0; id < builder.size(); ++id) {
    for (size_t i = 0; i < builder.node(id).operands.size(); ++i) {
      if (Passes({&builder, id}, i)) leads_to_source_[id] = true;
    }
    if (options_.stops.contains(id)) leads_to_source_[id] = false;
  }
}

// Whether a gradient that goes from the node to that operand reaches a source.
bool Differentiator::Passes(Term y, size_t operand) const {
  return leads_to_source_[y.operand(operand).id] &&
         (PassesGradient(y, operand) || options_.open_cuts.contains(y.id));
}

absl::StatusOr<std::map<NodeId, Term>> Differentiator::GradientsOf(
    const std::vector<Seed>& seeds) const {
  Builder& builder = *seeds.at(0).output.builder;
  std::map<NodeId, Term> gradients;
  std::map<NodeId, Contributions, std::greater<>> pending;
  std::vector<Term> roots;
  for (const Seed& seed : seeds) {
    pending[seed.output.id].whole.push_back(seed.gradient);
    roots.push_back(seed.output);
  }
  std::optional<Tangents> tangents;
  if (options_.uses_tangents)
    tangents.emplace(sources_, roots, [this](Term y, size_t index) { return Passes(y, index); });
  while (!pending.empty()) {
    auto entry = pending.extract(pending.begin());
    const Term y = {&builder, entry.key()};
    const Node& node = y.node();
    const Precision precision(builder, node.dtype);
    const Term dy = Total(std::move(entry.mapped()), node.shape);
    if (tangents && tangents->Accepts(y.id)) {
      tangents->Receive(y, dy);
      continue;
    }
    if (is_source_[y.id]) gradients[y.id] = dy;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!Passes(y, i)) continue;
      if (options_.open_cuts.contains(y.id)) {
        pending[node.operands[i]].whole.push_back(dy);
        continue;
      }
      const PrimitiveRule rule = RuleOf(node.primitive);
      if (rule == nullptr) {
        return absl::InternalError(
            absl::StrCat(std::string(NameOf(node.primitive)), " has no gradient rule"));
      }
      const Contribution contribution = rule(y, i, dy);
      if (const auto* piece = std::get_if<Piece>(&contribution)) {
        pending[node.operands[i]].pieces_by_axis[piece->axis].push_back(*piece);
        continue;
      }
      Term dx = std::get<Term>(contribution);
      if (options_.drops_zeros) {
        dx = PartOfConcat(dx);
        if (IsNumber(dx, 0)) continue;
      }
      pending[node.operands[i]].whole.push_back(Converted(dx, y.operand(i).dtype()));
    }
  }
  if (!tangents) return gradients;
  for (const auto& [id, gradient] : tangents->Gradients()) {
    if (const auto [entry, is_new] = gradients.emplace(id, gradient); !is_new)
      entry->second = entry->second + gradient;
  }
  return gradients;
}

}  // namespace sotd::compiler
