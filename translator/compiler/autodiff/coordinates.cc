#include "translator/compiler/autodiff/coordinates.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include "translator/compiler/autodiff/rules.h"
#include "translator/compiler/autodiff/tangents.h"

namespace sotd::compiler {
namespace {

constexpr int64_t kMostOutputs = 16;

// The furthest that a path from the source to a node has come.
enum class Stage : uint8_t { kStarted, kPastProduct, kPastCurve, kRowsMixed };

bool IsNarrow(Term x, int64_t most) {
  return x.rank() == 2 && x.shape()[1].is_constant() && x.shape()[1].hint() <= most;
}

using Stages = std::map<NodeId, Stage>;

bool IsCurve(Term y, const Stages& stages) {
  const auto has = [&](size_t index, Stage stage) {
    const auto found = stages.find(y.operand(index).id);
    return found != stages.end() && found->second >= stage;
  };
  if (y.Is(Primitive::kWithGradient)) return has(0, Stage::kPastCurve);
  if (y.Is(Primitive::kMultiply)) return has(0, Stage::kStarted) && has(1, Stage::kStarted);
  const Primitive primitive = y.node().primitive;
  return IsPointwise(primitive) && !IsCheap(primitive) && primitive != Primitive::kDivide;
}

Stage StageThrough(Term y, size_t index, const Stages& stages) {
  if (!KeepsRowsApart(y, index)) return Stage::kRowsMixed;
  const Stage stage = stages.at(y.operand(index).id);
  if (stage == Stage::kStarted && y.Is(Primitive::kMatMul)) return Stage::kPastProduct;
  return stage == Stage::kPastProduct && IsCurve(y, stages) ? Stage::kPastCurve : stage;
}

}  // namespace

bool IsFunctionOfPoints(Term y, Term source) {
  if (!IsNarrow(y, kMostOutputs) || !IsNarrow(source, kMostCoordinates)) return false;
  if (y.dtype() != source.dtype()) return false;
  Stages stages = {{source.id, Stage::kStarted}};
  for (NodeId id = source.id + 1; id <= y.id; ++id) {
    const Term next = {y.builder, id};
    const Precision precision(*y.builder, next.dtype());
    for (size_t i = 0; i < next.node().operands.size(); ++i) {
      if (stages.contains(next.operand(i).id) && PassesGradient(next, i))
        stages[id] = std::max(stages[id], StageThrough(next, i, stages));
    }
  }
  return stages[y.id] == Stage::kPastCurve;
}

}  // namespace sotd::compiler
