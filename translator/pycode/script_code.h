#pragma once

#include "absl/status/statusor.h"
#include "sotd/v1/code.pb.h"
#include "translator/bytecode/dialect.h"
#include "translator/simulator/script/script.h"

namespace sotd::pycode {

// A verified function whose parameters are the script's facts, then the graph's outputs.
absl::StatusOr<v1::Code> GenerateScriptCode(const bytecode::Dialect& dialect,
                                            const simulator::Script& script);

}  // namespace sotd::pycode
