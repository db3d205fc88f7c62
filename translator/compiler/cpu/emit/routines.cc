#include "translator/compiler/cpu/emit/routines.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

std::string Numbers(const Shape& values, KernelText& text) {
  std::vector<std::string> names;
  for (const Size& value : values) names.push_back(text.Number(value));
  return absl::StrJoin(names, ", ");
}

// The part of a product's result that is held in registers.
struct MicroTile {
  int64_t rows = 1;
  int64_t vectors = 1;
};

// The micro-tile that needs the fewest cycles on a core that starts two multiply-adds or two loads
// in each, and takes four to finish a multiply-add.
MicroTile ChooseMicroTile(int64_t rows, int64_t columns, DType dtype, const Target& target) {
  const int64_t registers = target.vector_registers;
  const int64_t vectors = DivideRoundingUp(columns, LanesOf(target, dtype));
  MicroTile best;
  int64_t least = INT64_MAX;
  for (const int64_t r : kMicroTileRows) {
    for (const int64_t v : kMicroTileVectors) {
      if (r > rows || v > vectors || r * v + (r > 1 ? v : 0) >= registers) continue;
      // A small charge for each load breaks ties.
      const int64_t cycles = 4 * std::max({r * v, r + v, int64_t{8}}) + r + v;
      const int64_t cost = cycles * DivideRoundingUp(rows, r) * DivideRoundingUp(vectors, v);
      if (cost < least) best = {r, v};
      least = std::min(least, cost);
    }
  }
  return best;
}

// Room for a block and for the strips that are packed at once; see library/products.inc.
int64_t WorkspaceBytesOf(const MicroTile& micro_tile, DType dtype) {
  return kBlockBytes + kStripsAtOnce * micro_tile.rows * kDeepestBlock * sir::ByteCount(dtype);
}

// A pointer to each operand, and one to the result.
std::string ArraysOf(const EmitContext& context, NodeId id, KernelText& text) {
  std::string arrays;
  for (const NodeId operand : context.node(id).operands) {
    absl::StrAppend(&arrays, context.Reader(operand, text), ", ");
  }
  return arrays + context.Writer(id, text);
}

}  // namespace

std::optional<KernelText> EmitTranspose(const EmitContext& context, const Cluster& cluster) {
  const NodeId id = cluster.members[0];
  if (cluster.members.size() != 1 || context.node(id).primitive != Primitive::kCopy)
    return std::nullopt;
  const NodeId source = context.node(id).operands[0];
  const Shape& from = context.strides(source);
  const Shape& to = context.strides(id);
  std::vector<Loop> loops = MergeLoops(cluster.domain, cluster.order, {from, to});
  const auto along_source =
      std::ranges::find_if(loops, [&](const Loop& loop) { return from[loop.axis] == 1; });
  const DType dtype = context.layout.DTypeOf(id);
  if (!sir::IsFloat(dtype) || context.layout.DTypeOf(source) != dtype ||
      loops.end() - along_source < 2 || to[loops.back().axis] != 1) {
    return std::nullopt;
  }
  const Loop rows = std::move(loops.back());
  const Loop columns = std::move(*along_source);
  loops.erase(along_source);
  loops.pop_back();

  KernelText text(context.expressions);
  const std::string chunk =
      ParallelizeLoopsAndRoutine(loops, CountOf(cluster.domain) * kWorkPerCopy, text);
  OpenLoops(loops, 0, loops.size(), text);
  std::string reader = context.Reader(source, text);
  reader += OffsetText(loops, from, text);
  std::string writer = context.Writer(id, text);
  writer += OffsetText(loops, to, text);
  text.Line(absl::Substitute(
      "Transpose($0, $1, $2, $3);", reader, writer,
      Numbers({rows.extent, columns.extent, from[rows.axis], to[columns.axis]}, text), chunk));
  text.Close(loops.size());
  return text;
}

KernelText EmitProduct(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  NodeId left = node.operands[0];
  NodeId right = node.operands[1];
  const Size& depth = context.node(left).shape.back();
  int64_t column = std::ssize(node.shape) - 1;
  int64_t row = column - 1;
  std::vector<Loop> batch =
      MergeLoops(node.shape, AxesBetween(0, row),
                 {context.strides(left), context.strides(right), context.strides(id)});
  if (context.strides(id)[column] != 1) {  // It computes the transposed product.
    std::swap(left, right);
    std::swap(row, column);
  }

  KernelText text(context.expressions);
  // Loading the right operand costs about as much as a few more rows.
  Shape effort = node.shape;
  effort[row] = effort[row] + 8;
  const std::string chunk = ParallelizeLoopsAndRoutine(batch, CountOf(effort) * depth / 16, text);
  OpenLoops(batch, 0, batch.size(), text);
  std::vector<std::string> arguments;
  for (const NodeId array : {left, right, id}) {
    arguments.push_back(array == id ? context.Writer(id, text) : context.Reader(array, text));
    arguments.back() += OffsetText(batch, context.strides(array), text);
  }
  const Shape& left_strides = context.strides(left);
  const Shape& right_strides = context.strides(right);
  const Size& rows = node.shape[row];
  const Size& columns = node.shape[column];
  const Shape sizes = {rows,
                       columns,
                       depth,
                       left_strides[row],
                       left_strides[column],
                       right_strides[row],
                       columns == 1 ? 1 : right_strides[column],
                       context.strides(id)[row]};
  arguments.push_back(absl::StrCat("{", Numbers(sizes, text), "}"));
  std::string routine = "MultiplyByDots";
  if (row > column || !SuitsDotProducts(context.layout, node)) {
    const MicroTile micro_tile =
        ChooseMicroTile(Typical(rows), Typical(columns), node.dtype, context.target);
    routine = absl::Substitute("Multiply$0<$1, $2>", rows.is_constant() ? "" : "AnyRows",
                               micro_tile.rows, micro_tile.vectors);
    arguments.push_back(
        text.Workspace(WorkspaceBytesOf(micro_tile, node.dtype), context.ElementType(id)));
  }
  text.Line(absl::Substitute("$0($1, $2);", routine, absl::StrJoin(arguments, ", "), chunk));
  text.Close(batch.size());
  return text;
}

const char* NameInLibrary(Cell cell) {
  switch (cell) {
    case Cell::kLstm:
      return "Lstm";
    case Cell::kGru:
      return "Gru";
    case Cell::kTanh:
      return "PlainCell<true>";
    case Cell::kRelu:
      return "PlainCell<false>";
  }
  __builtin_unreachable();
}

KernelText EmitRecurrent(const EmitContext& context, NodeId id) {
  constexpr int64_t kSmallBatch = 4;
  const Node& node = context.node(id);
  const bool is_forward = node.primitive == Primitive::kRecurrence;
  const Shape& weights = context.node(node.operands.end()[-2]).shape;
  const Size steps = node.shape[0] - 1;
  const Size& sequences = node.shape[1];
  const Size& columns = weights[is_forward ? 0 : 1];
  const Size& depth = weights[is_forward ? 1 : 0];

  KernelText text(context.expressions);
  const std::string arrays = ArraysOf(context, id, text);
  const std::string sizes = Numbers({steps, sequences, weights[1]}, text);
  const int64_t rows = sequences.is_constant() ? sequences.hint() : kSmallBatch;
  const MicroTile micro_tile = ChooseMicroTile(rows, Typical(columns), node.dtype, context.target);
  std::string microkernel =
      absl::Substitute("kMicrokernel<$0, $1>", micro_tile.rows, micro_tile.vectors);
  if (!sequences.is_constant()) {
    microkernel =
        absl::Substitute("$0 <= 2 ? kMicrokernel<1, 4> : $1", text.Number(sequences), microkernel);
  }
  Size packed = (columns + MostPaddingOf(node.dtype)) * depth;
  if (is_forward && Typical(steps) == 1 && Typical(depth) >= kLongDot && rows <= kFewDotRows) {
    microkernel = "kDotMicrokernel";
    packed = 0;
  }
  const std::string workspace =
      text.Workspace(packed * sir::ByteCount(node.dtype), context.ElementType(id));
  const char* cell = NameInLibrary(node.as<Cell>());
  const auto [kept, slopes] = WidthsOf(node.as<Cell>());
  text.Line(
      absl::Substitute("static_assert($0::kKept == $1 && $0::kSlopes == $2);", cell, kept, slopes));
  const bool is_parallel = text.Parallelize(steps * sequences * columns * depth / 16);
  text.Line(absl::Substitute("$0<$1>($2, {$3}, $4, $5, $6);",
                             is_forward ? "Recur" : "RecurBackward", cell, arrays, sizes,
                             microkernel, workspace, is_parallel ? "chunk" : "kWhole"));
  return text;
}

std::string WindowSizesText(const Shape& image, const Shape& result, const Window& window,
                            const Size& work, KernelText& text) {
  Shape sizes = {image[0], image[1]};
  for (size_t side = 0; side < 2; ++side) {
    sizes.insert(sizes.end(),
                 {image[2 + side], result[2 + side], window.size[side], window.strides[side],
                  window.padding_before[side], window.dilations[side]});
  }
  const std::string numbers = Numbers(sizes, text);
  return absl::Substitute("{$0, $1}", numbers, text.Parallelize(work) ? "chunk" : "kWhole");
}

KernelText EmitWindowed(const EmitContext& context, NodeId id, const WindowRoutine& routine) {
  const Node& node = context.node(id);
  const Shape& image = context.node(routine.image < 0 ? id : node.operands[routine.image]).shape;
  const Shape& result = context.node(routine.result < 0 ? id : node.operands[routine.result]).shape;
  const Window& window = node.as<Window>();

  KernelText text(context.expressions);
  const std::string arrays = ArraysOf(context, id, text);
  const Size work = CountOf(result) * (window.size[0] * window.size[1]);
  text.Line(absl::Substitute("$0($1, $2);", routine.name, arrays,
                             WindowSizesText(image, result, window, work, text)));
  return text;
}

}  // namespace sotd::compiler
