#pragma once

// What the rest of the translator may ask of table.inc.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "translator/ops/folding.h"
#include "translator/ops/saves.h"
#include "translator/ops/site.h"
#include "translator/sir/graph.h"

namespace sotd::ops {

enum class Kind : uint8_t {
#define OP(kind, ...) kind,
#define LEAF(...)
#include "translator/ops/table.inc"
#undef LEAF
#undef OP
};

enum Trait : uint32_t {
  // Our kernels and Paddle's approximate its function differently, as they do `exp`. A sum that
  // only adds in another order does not count.
  kApproximate = 1 << 0,
  // A difference in the last bit of an operand can change its result by a whole step.
  kDiscontinuous = 1 << 1,
  // It adds in an order of its own, and is too costly to leave to Paddle for that.
  kReassociates = 1 << 2,
  // Its backward needs the whole gradient at once, for that of its weights.
  kHasWeights = 1 << 3,
  // In place it has its usual gradient, and Paddle's backward accepts it.
  kPlainInPlace = 1 << 4,
  // It replaces elements of its first operand by its last.
  kOverwrites = 1 << 5,
  // Eager keeps a strided operand as it is for backward. Most ops keep a contiguous copy.
  kKeepsStrided = 1 << 6,
  // Its integer operands are positions, to which no gradient flows.
  kTakesIndices = 1 << 7,
  // Its second result holds positions, which Paddle tracks though it ignores their gradient.
  kGivesPositions = 1 << 8,
  // Its results are the pieces of its operand, and share one autograd node.
  kGivesPieces = 1 << 9,
  // It ignores operands without elements, such as the cache that decoding starts with.
  kSkipsEmpty = 1 << 10,
  // Paddle has its kernel for tensors of any rank.
  kAnyRank = 1 << 11,
  // A hook on one of its results fires when any of them gets a gradient.
  kTiesResults = 1 << 12,
  // Paddle's kernel makes many calls inside, so compiling pays even for this op alone.
  kComposite = 1 << 13,
  // Paddle's static programs have no such write.
  kEagerOnly = 1 << 14,
  // It changes which gradient a tensor holds. See state/tape.h.
  kMovesGradients = 1 << 15,
  // Its last two operands get gradients only if both need one.
  kPairsGradients = 1 << 16,
  // Paddle gives it a third derivative that lacks some terms.
  kLacksThirdOrder = 1 << 17,
  // The size of its result depends on data, so Paddle's kernel runs it.
  kSizedByData = 1 << 18,
  // It is the update of an optimizer.
  kOptimizes = 1 << 19,
  // Eager leaves its result bare: without autograd state, not even `stop_gradient`.
  kGivesBare = 1 << 20,
  // It works through all of an image or a padded batch, of which Paddle may read only a little.
  kMayLose = 1 << 21,
};

// Why Paddle runs an op that `must_be_exact`.
inline constexpr std::string_view kLastBitDecides =
    "a comparison or rounding depends on its last bit";

// One OP of the table.
struct Definition : sir::FormDefinition {
  Kind kind;
  Lowered (*lower)(Site& site);
  SaveRule* saves;
  int traits;
  Folding* fold;  // May be null.
};

std::span<const Definition> Definitions();
inline const Definition& DefinitionOf(Kind kind) {
  return Definitions()[static_cast<size_t>(kind)];
}

// Null if there is no form. All that are not null point into the table.
inline const Definition* DefinitionOf(const sir::Form& form) {
  return static_cast<const Definition*>(form.definition);
}

inline bool Is(const sir::Op& op, Kind kind) { return op.form.definition == &DefinitionOf(kind); }

inline bool Has(const sir::Op& op, Trait trait) {
  return op.form.exists() && (DefinitionOf(op.form)->traits & trait) != 0;
}

}  // namespace sotd::ops
