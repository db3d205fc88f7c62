#include "translator/compiler/autodiff/coordinates.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "translator/compiler/autodiff/rules.h"
#include "translator/compiler/autodiff/tangents.h"

namespace sotd::compiler {
namespace {

constexpr int64_t kMostOutputs = 16;

// The furthest that a path from the source to a node has come.
enum class Phase : uint8_t { kStarted, kPastProduct, kPastCurve };

bool IsNarrow(Term x, int64_t most) {
  return x.rank() == 2 && x.shape()[1].is_constant() && x.shape()[1].hint() <= most;
}

using Phases = std::map<NodeId, Phase>;

bool IsCurve(Term y, const Phases& phases) {
  const auto has = [&](size_t index, Phase phase) {
    const auto found = phases.find(y.operand(index).id);
    return found != phases.end() && found->second >= phase;
  };
  if (y.Is(Primitive::kWithGradient)) return has(0, Phase::kPastCurve);
  if (y.Is(Primitive::kMultiply)) return has(0, Phase::kStarted) && has(1, Phase::kStarted);
  const Primitive primitive = y.node().primitive;
  return IsPointwise(primitive) && !IsCheap(primitive) && primitive != Primitive::kDivide;
}

Phase PhaseThrough(Term y, size_t index, const Phases& phases) {
  const Phase phase = phases.at(y.operand(index).id);
  if (phase == Phase::kStarted && y.Is(Primitive::kMatMul)) return Phase::kPastProduct;
  return phase == Phase::kPastProduct && IsCurve(y, phases) ? Phase::kPastCurve : phase;
}

// Of a node on a path from the source: whether each of its columns depends on all of the source's.
bool IsDense(Term y, const std::set<NodeId>& dense) {
  const auto is_dense = [&](NodeId x) { return dense.contains(x); };
  if (y.Is(Primitive::kConcat)) return std::ranges::all_of(y.node().operands, is_dense);
  return y.Is(Primitive::kMatMul) || std::ranges::any_of(y.node().operands, is_dense);
}

}  // namespace

bool IsFunctionOfPoints(Term y, Term source) {
  if (!IsNarrow(y, kMostOutputs) || !IsNarrow(source, kMostCoordinates)) return false;
  if (y.dtype() != source.dtype()) return false;
  Phases phases = {{source.id, Phase::kStarted}};
  std::set<NodeId> dense;
  std::set<NodeId> blocked;
  if (source.shape()[1] == 1) dense.insert(source.id);
  for (NodeId id = source.id + 1; id <= y.id; ++id) {
    const Term next = {y.builder, id};
    const Precision precision(*y.builder, next.dtype());
    for (size_t i = 0; i < next.node().operands.size(); ++i) {
      const NodeId operand = next.operand(i).id;
      if (!phases.contains(operand) || !PassesGradient(next, i)) continue;
      phases[id] = std::max(phases[id], PhaseThrough(next, i, phases));
      if (blocked.contains(operand) || !PassesTangents(next, i)) blocked.insert(id);
    }
    if (phases.contains(id) && IsDense(next, dense)) dense.insert(id);
  }
  // Unless it is dense, eager may drop an infinite seed, which a jet would multiply by zero.
  return phases[y.id] == Phase::kPastCurve && dense.contains(y.id) && !blocked.contains(y.id);
}

}  // namespace sotd::compiler
