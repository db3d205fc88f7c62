// Ops that make a tensor of numbers.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

Results Full(Site& site) {
  if (site.op.form.operands[0].is_tensor() || site.op.can_raise) return {};
  return {Broadcast(site.AsResult(0), site.ResultShape())};
}

Results Fill(Site& site) {
  if (site.op.can_raise) return {};
  return {Broadcast(site.AsResult(1), site.ResultShape())};
}

// Each element takes a task of its own.
Results Elements(Site& site) {
  constexpr size_t kMostElements = 16;
  if (site.operands.empty() || site.operands.size() > kMostElements) return {};
  std::vector<Term> parts;
  for (size_t i = 0; i < site.operands.size(); ++i) parts.push_back(Reshape(site.AsResult(i), {1}));
  return {Reshape(Concat(parts, 0), site.ResultShape())};
}

Results Arange(Site& site) {
  const Term positions = Positions(site.builder, site.ResultShape(), 0);
  if (site.gives_floats() && site[1].dtype() == DType::kFloat32) {
    // Paddle adds the step again and again, so its rounding errors pile up.
    return {CumulativeSum(IfEqual(positions, 0.0, site[0], site[1]), 0)};
  }
  return {Converted(positions * site.As(1, DType::kInt64) + site.As(0, DType::kInt64),
                    ComputedAs(site.result_dtype()))};
}

}  // namespace

Lowerings CreationLowerings() {
  return {
      {"full", Full},
      {"fill", Fill},
      {"constant", Elements},
      {"arange", Arange},
  };
}

}  // namespace sotd::compiler
