#include "translator/compiler/cpu/emit/routines.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/emit/products.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

std::string ArraysOf(const EmitContext& context, NodeId id, KernelText& text) {
  std::string arrays;
  for (const NodeId operand : context.node(id).operands) {
    absl::StrAppend(&arrays, context.Reader(operand, text), ", ");
  }
  return arrays + context.Writer(id, text);
}

std::optional<KernelText> EmitTranspose(const EmitContext& context, const Cluster& cluster) {
  const NodeId id = cluster.root();
  if (cluster.members.size() != 1 || !Transposes(context.layout, id)) return std::nullopt;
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
      text.Numbers({rows.extent, columns.extent, from[rows.axis], to[columns.axis]}), chunk));
  text.Close(loops.size());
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
  const std::string sizes = text.Numbers({steps, sequences, weights[1]});
  const int64_t rows = sequences.is_constant() ? sequences.hint() : kSmallBatch;
  Microkernels chosen =
      ChooseMicrokernels(rows, columns, node.dtype, Packing::kNone, context.target);
  chosen.rounds = false;
  std::string microkernel = NameOf(chosen, sequences, text);
  Size packed = (columns + MostPaddingOf(node.dtype)) * depth;
  if (is_forward && Typical(steps) == 1 && Typical(depth) >= kLongDot && rows <= kFewDotRows) {
    microkernel = "kDotMicrokernels";
    packed = 0;
  }
  const std::string workspace =
      text.Workspace(packed * sir::ByteCount(node.dtype), context.ElementType(id));
  const char* cell = NameInLibrary(node.as<Cell>());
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
  const std::string numbers = text.Numbers(sizes);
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

KernelText EmitTrellis(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const std::string arrays = ArraysOf(context, id, text);
  const Shape& shape = context.node(id).shape;
  text.Line(
      absl::Substitute("Trellis($0, $1);", arrays, text.Numbers({shape[0], shape[1], shape[2]})));
  return text;
}

KernelText EmitMaxOfTaps(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Shape& image = context.node(node.operands[0]).shape;
  const Shape& taps = context.node(node.operands[1]).shape;

  KernelText text(context.expressions);
  const std::string arrays = ArraysOf(context, id, text);
  const std::string sizes =
      text.Numbers({image[0], image[1], image[2] * image[3], taps[2] * taps[3], taps[1]});
  const bool is_parallel = text.Parallelize(CountOf(node.shape) * taps[1]);
  text.Line(absl::Substitute("MaxOfTaps<$0>($1, {$2}, $3);",
                             node.primitive == Primitive::kPlaceOfMax, arrays, sizes,
                             is_parallel ? "chunk" : "kWhole"));
  return text;
}

KernelText EmitBoxPool(const EmitContext& context, NodeId id) {
  constexpr int64_t kWorkPerBin = 16;
  const Node& node = context.node(id);
  const bool is_forward = node.primitive == Primitive::kBoxPool;
  const Shape& image = is_forward ? context.node(node.operands[0]).shape : node.shape;
  const Shape& bins = is_forward ? node.shape : context.node(node.operands[0]).shape;

  KernelText text(context.expressions);
  const std::string arrays = ArraysOf(context, id, text);
  const std::string sizes =
      text.Numbers({image[0], image[1], image[2], image[3], bins[0], bins[2], bins[3]});
  // Boxes overlap, so their gradients are added up on one thread.
  const bool is_parallel = is_forward && text.Parallelize(CountOf(bins) * kWorkPerBin);
  text.Line(absl::Substitute("$0($1, {$2}, $3);", is_forward ? "BoxPool" : "BoxPoolGradient",
                             arrays, sizes, is_parallel ? "chunk" : "kWhole"));
  return text;
}

}  // namespace sotd::compiler
