#include "translator/compiler/cpu/microkernels.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "translator/compiler/cpu/machine.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

struct MicroTile {
  int64_t rows = 1;
  int64_t vectors = 1;
};

// The micro-tile that needs the fewest cycles on a core that starts two multiply-adds or two loads
// in each, and takes four to finish a multiply-add.
MicroTile ChooseMicroTile(MicroTile whole, std::optional<int64_t> vectors, const Target& target) {
  MicroTile best;
  double least = std::numeric_limits<double>::infinity();
  for (const int64_t r : kMicroTileRows) {
    for (const int64_t v : kMicroTileVectors) {
      if (r > whole.rows || v > whole.vectors || v != vectors.value_or(v) ||
          !FitsRegisters(r, v, target)) {
        continue;
      }
      // A small charge for each load breaks ties.
      const int64_t cycles = 4 * std::max({r * v, r + v, int64_t{8}}) + r + v;
      // From two strips on, the shorter microkernel leaves next to no waste.
      const int64_t rows = whole.rows >= 2 * r ? whole.rows : DivideRoundingUp(whole.rows, r) * r;
      const double cost = static_cast<double>(cycles * DivideRoundingUp(whole.vectors, v)) *
                          static_cast<double>(rows) / static_cast<double>(r);
      if (cost < least) best = {r, v};
      least = std::min(least, cost);
    }
  }
  return best;
}

// The depth and the columns of a matrix or of filters.
Shape AsMatrix(const Shape& weights) {
  if (weights.size() == 2) return weights;
  return {CountOf(weights) / weights[0], weights[0]};
}

}  // namespace

Microkernels ChooseMicrokernels(const Size& rows, const Size& columns, DType dtype, Packing weights,
                                const Target& target) {
  const int64_t lanes = LanesOf(target, dtype);
  const int64_t vectors = DivideRoundingUp(Typical(columns), lanes);
  std::optional<int64_t> of_panel;
  if (weights != Packing::kNone)
    of_panel = ChooseMicroTile({kRowsOfTile, vectors}, std::nullopt, target).vectors;
  const MicroTile tile = ChooseMicroTile({Typical(rows), vectors}, of_panel, target);
  return {.rows = tile.rows,
          .fewer_rows = FewerRowsThan(tile.rows),
          .vectors = tile.vectors,
          .width = tile.vectors * lanes,
          .rounds = RoundsOperands(dtype, rows, weights, target)};
}

Microkernels MicrokernelsOfPack(const Node& pack, const Target& target) {
  return ChooseMicrokernels(kRowsOfTile, AsMatrix(pack.shape)[1], pack.dtype, pack.as<Packing>(),
                            target);
}

int64_t PackedBytesOf(const Node& pack, const Target& target) {
  const Microkernels microkernels = MicrokernelsOfPack(pack, target);
  const Shape matrix = AsMatrix(pack.shape);
  int64_t depth = matrix[0].hint();
  if (microkernels.rounds) depth = DivideRoundingUp(depth, 2);
  if (pack.as<Packing>() == Packing::kTransformed) depth += depth / 9 * 36;
  const int64_t panels = DivideRoundingUp(matrix[1].hint(), microkernels.width);
  return panels * microkernels.width * depth * sir::ByteCount(pack.dtype);
}

int64_t WorkspaceBytesOf(const Microkernels& microkernels, DType dtype) {
  return kBlockBytes + (microkernels.rounds ? 2 : 1) * kStripsElements * sir::ByteCount(dtype);
}

}  // namespace sotd::compiler
