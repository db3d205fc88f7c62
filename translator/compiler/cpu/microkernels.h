#pragma once

// The shapes of the innermost loops of products, and the memory that they need. See
// library/routines/microkernels.inc.

#include <cstdint>

#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

struct Microkernels {
  int64_t rows = 1;
  int64_t fewer_rows = 1;  // For the last rows of a product.
  int64_t vectors = 1;
  int64_t width = 0;    // The columns of those vectors.
  bool rounds = false;  // Their operands, to bfloat16.
};

inline bool FitsRegisters(int64_t rows, int64_t vectors, const Target& target) {
  return rows * vectors + (rows > 1 ? vectors : 0) < target.vector_registers;
}
inline int64_t FewerRowsThan(int64_t rows) { return rows - rows / 3; }

// The width of packed weights does not depend on the rows, so that plans can share them.
Microkernels ChooseMicrokernels(const Size& rows, const Size& columns, DType dtype, Packing weights,
                                const Target& target);

// Of a matrix, or of filters.
Microkernels MicrokernelsOfPack(const Node& pack, const Target& target);
int64_t PackedBytesOf(const Node& pack, const Target& target);

int64_t WorkspaceBytesOf(const Microkernels& microkernels, DType dtype);

}  // namespace sotd::compiler
