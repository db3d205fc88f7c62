#pragma once

// What is left for Python to do once the graph has run, as straight-line code.

#include <cstdint>
#include <string>
#include <vector>

#include "base/constant.h"

namespace sotd::simulator {

struct Operand {
  enum class Kind : uint8_t { kConstant, kFact, kGraphOutput, kStatement };

  Kind kind = Kind::kConstant;
  int index = 0;  // Into the script's facts, the graph's outputs, or the script's statements.
  Constant constant;
};

struct Statement {
  enum class Kind : uint8_t { kCall, kTuple, kList };

  Kind kind = Kind::kCall;
  std::vector<Operand> operands;  // Of a call: the callee, then its arguments.
  std::vector<std::string> keywords;
};

struct Script {
  std::vector<uint32_t> facts;  // Guard nodes.
  int graph_output_count = 0;
  std::vector<Statement> statements;
  Operand result;
};

}  // namespace sotd::simulator
