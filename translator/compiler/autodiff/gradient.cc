#include "translator/compiler/autodiff/gradient.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "translator/compiler/autodiff/rules.h"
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

Differentiator::Differentiator(const Builder& builder, const std::vector<NodeId>& sources,
                               std::set<NodeId> open_cuts)
    : open_cuts_(std::move(open_cuts)), is_source_(builder.size()) {
  for (const NodeId source : sources) is_source_[source] = true;
  leads_to_source_ = is_source_;
  for (NodeId id = 0; id < builder.size(); ++id) {
    const Node& node = builder.node(id);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (Passes(id, node, i)) leads_to_source_[id] = true;
    }
  }
}

// Whether a gradient that goes from the node to that operand reaches a source.
bool Differentiator::Passes(NodeId id, const Node& node, size_t operand) const {
  return (PassesGradient(node, operand) || open_cuts_.contains(id)) &&
         leads_to_source_[node.operands[operand]];
}

absl::StatusOr<std::map<NodeId, Term>> Differentiator::GradientsOf(Term output,
                                                                   Term output_gradient) const {
  std::map<NodeId, Term> gradients;
  std::map<NodeId, Contributions, std::greater<>> pending;
  pending[output.id].whole.push_back(output_gradient);
  while (!pending.empty()) {
    auto entry = pending.extract(pending.begin());
    const Term y = {output.builder, entry.key()};
    const Node& node = y.node();
    const Term dy = Total(std::move(entry.mapped()), node.shape);
    if (is_source_[y.id]) gradients[y.id] = dy;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!Passes(y.id, node, i)) continue;
      if (open_cuts_.contains(y.id)) {
        pending[node.operands[i]].whole.push_back(dy);
        continue;
      }
      const PrimitiveRule rule = RuleOf(node.primitive);
      if (rule == nullptr) {
        return absl::InternalError(
            absl::StrCat(std::string(NameOf(node.primitive)), " has no gradient rule"));
      }
      Contributions& target = pending[node.operands[i]];
      const Contribution contribution = rule(y, i, dy);
      if (const auto* piece = std::get_if<Piece>(&contribution)) {
        target.pieces_by_axis[piece->axis].push_back(*piece);
      } else {
        target.whole.push_back(std::get<Term>(contribution));
      }
    }
  }
  return gradients;
}

}  // namespace sotd::compiler
