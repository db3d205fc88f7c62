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

bool IsCurve(Term y) {
  const Primitive primitive = y.node().primitive;
  return IsPointwise(primitive) && !IsCheap(primitive) && primitive != Primitive::kDivide;
}

Stage StageAfter(Stage stage, Term y, size_t index) {
  if (!KeepsRowsApart(y, index)) return Stage::kRowsMixed;
  if (stage == Stage::kStarted && y.Is(Primitive::kMatMul)) return Stage::kPastProduct;
  return stage == Stage::kPastProduct && IsCurve(y) ? Stage::kPastCurve : stage;
}

}  // namespace

bool IsFunctionOfPoints(Term y, Term source) {
  if (!IsNarrow(y, kMostOutputs) || !IsNarrow(source, kMostCoordinates)) return false;
  if (y.dtype() != source.dtype()) return false;
  std::map<NodeId, Stage> stages = {{source.id, Stage::kStarted}};
  for (NodeId id = source.id + 1; id <= y.id; ++id) {
    const Term next = {y.builder, id};
    const Precision precision(*y.builder, next.dtype());
    for (size_t i = 0; i < next.node().operands.size(); ++i) {
      const auto before = stages.find(next.operand(i).id);
      if (before == stages.end() || !PassesGradient(next, i)) continue;
      stages[id] = std::max(stages[id], StageAfter(before->second, next, i));
    }
  }
  return stages[y.id] == Stage::kPastCurve;
}

}  // namespace sotd::compiler
