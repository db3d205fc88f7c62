#pragma once

#include "translator/compiler/cpu/bands.h"
#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

KernelText EmitBandLoop(const EmitContext& context, const BandLoop& loop);

}  // namespace sotd::compiler
