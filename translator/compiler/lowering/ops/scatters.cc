// Ops that write at positions which a tensor gives.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

Results IndexAdd(Site& site) {
  const Term x = site[0];
  const int64_t axis = site.Int("axis");
  return {x + ScatterAdd(site[2], CheckedAlong(x, axis, site[1], false), axis, x.shape()[axis])};
}

Results AddAtPositions(Site& site) {
  const auto [table, rows] = RowsAtPositions(site[0], site[1]);
  const Term values = Reshape(site[2], {rows.shape()[0], table.shape()[1]});
  return {site[0] + Reshape(ScatterAdd(values, rows, 0, table.shape()[0]), site[0].shape())};
}

// For each place on an axis of that size, the last position whose index names it, or else -1.
Term LastWriters(Term indices, int64_t axis, const Size& size) {
  const Term counts = Positions(*indices.builder, indices.shape(), axis) + 1.0;
  return Scatter(Broadcast(counts, indices.shape()), indices, axis, size) - 1.0;
}

Term WrittenBy(Term writers, Term values, int64_t axis) {
  return Gather(values, IfLess(writers, 0.0, 0.0, writers), axis);
}

// A row that a later one overwrites gets a gradient all the same.
Results ScatterRows(Site& site) {
  const Term x = site[0];
  const Term indices = CheckedAlong(x, 0, site[1], true);
  const Term writers = LastWriters(indices, 0, x.shape()[0]);
  Term rows = ScatterAdd(site[2], indices, 0, x.shape()[0]);
  if (site.Flag("overwrite")) rows = WithGradientOf(WrittenBy(writers, site[2], 0), rows);
  return {IfLess(writers, 0.0, x, rows)};
}

Results PutAlongAxis(Site& site) {
  const Term x = site[0];
  const int64_t axis = site.Int("axis");
  const Size& size = x.shape()[axis];
  if (Collapsed(x.shape(), {axis}) != Collapsed(site[1].shape(), {axis})) return {};
  const Term indices = CheckedIndices(site[1], size, false);
  if (site.Name("reduce") == "add" && site.Flag("include_self")) {
    return {x + ScatterAdd(site[2], indices, axis, size)};
  }
  if (site.Name("reduce") != "assign") return {};
  const Term writers = LastWriters(indices, axis, size);
  return {IfLess(writers, 0.0, x, WrittenBy(writers, site[2], axis))};
}

}  // namespace

Lowerings ScatterLowerings() {
  return {
      {"index_add", IndexAdd},
      {"scatter_nd_add", AddAtPositions},
      {"scatter", ScatterRows},
      {"put_along_axis", PutAlongAxis},
  };
}

}  // namespace sotd::compiler
