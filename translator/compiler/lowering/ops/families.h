#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "translator/compiler/lowering/idioms.h"
#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {

// Returns the op's leading results, or none for a case that it does not cover. Lowerings follow
// Paddle's CPU kernels at kinks, NaN and infinities.
using Results = std::vector<Term>;
using Lowering = Results (*)(Site& site);
using Lowerings = std::map<std::string_view, Lowering>;

template <Term (*kFunction)(Term)>
Results Unary(Site& site) {
  return {kFunction(site.AsResult(0))};
}

// One family for each file of this folder, by the name of the form.
Lowerings ActivationLowerings();
Lowerings CreationLowerings();
Lowerings FunctionLowerings();
Lowerings IndexingLowerings();
Lowerings LookupLowerings();
Lowerings LossLowerings();
Lowerings NormLowerings();
Lowerings OrderingLowerings();
Lowerings PointwiseLowerings();
Lowerings ProductLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();
Lowerings ResamplingLowerings();
Lowerings ScatterLowerings();
Lowerings ShapeLowerings();
Lowerings SoftmaxLowerings();
Lowerings WindowLowerings();

}  // namespace sotd::compiler
