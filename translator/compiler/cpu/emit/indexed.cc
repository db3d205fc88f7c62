#include "translator/compiler/cpu/emit/indexed.h"

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

KernelText EmitIota(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const std::string result = context.Writer(id, text);
  text.Line(absl::Substitute("for (long i = 0; i < $0; ++i) $1[i] = i;",
                             text.Number(context.node(id).shape[0]), result));
  return text;
}

KernelText EmitCheck(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const Node& node = context.node(id);
  const auto& [size, wraps] = node.as<IndexBound>();
  const std::string from = context.Reader(node.operands[0], text);
  const std::string to = context.Writer(id, text);
  const std::string count = text.Number(CountOf(node.shape));
  text.Line(absl::Substitute("if (!CheckIndices($0, $1, $2, $3, $4)) return false;", from, to,
                             count, text.Number(size), wraps));
  return text;
}

KernelText EmitFirstEqual(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const Node& node = context.node(id);
  const std::string from = context.Reader(node.operands[0], text);
  const std::string to = context.Writer(id, text);
  const std::string slots =
      text.Workspace(BytesOf(node.shape, node.dtype) * kSlotsPerIndex, "long");
  text.Line(absl::Substitute("FindFirstEqual($0, $1, $2, $3);", from, to,
                             text.Number(CountOf(node.shape)), slots));
  return text;
}

KernelText EmitNonzero(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const Node& node = context.node(id);
  const NodeId x = node.operands[0];
  const std::string from = context.Reader(x, text);
  const std::string to = context.Writer(id, text);
  const std::string stride = text.Number(context.strides(x)[0]);
  const std::string size = text.Number(context.node(x).shape[0]);
  text.Line(absl::Substitute("FindNonzero($0, $1, $2, $3, $4);", from, stride, size, to,
                             text.Number(node.shape[0])));
  return text;
}

KernelText EmitCumulative(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  const Node& node = context.node(id);
  const int64_t axis = node.as<Axis>().axis;
  const Shape& from = context.strides(node.operands[0]);
  const Shape& to = context.strides(id);
  std::vector<Loop> loops = MergeLoops(Collapsed(node.shape, {axis}), OrderOf(to), {from, to});
  OpenLoops(loops, 0, loops.size(), text);
  const bool adds = node.primitive == Primitive::kCumulativeSum;
  text.Line(context.ElementType(id) + (adds ? " total = 0;" : " total = 1;"));
  loops.push_back({node.shape[axis], axis});
  OpenLoops(loops, loops.size() - 1, loops.size(), text);
  std::string reader = context.Reader(node.operands[0], text);
  reader += OffsetText(loops, from, text);
  std::string writer = context.Writer(id, text);
  writer += OffsetText(loops, to, text);
  text.Line(absl::Substitute("*($0) = total $1 *($2);", writer, adds ? "+=" : "*=", reader));
  text.Close(loops.size());
  return text;
}

KernelText EmitOrder(const EmitContext& context, NodeId id) {
  KernelText text(context.expressions);
  constexpr int64_t kWorkPerElement = 16;
  const Node& node = context.node(id);
  const NodeId x = node.operands[0];
  const auto [axis, descending, ordering] = node.as<SortOrder>();
  const Shape& from = context.strides(x);
  const Shape& to = context.strides(id);
  const Size& size = context.node(x).shape[axis];
  std::vector<Loop> loops = MergeLoops(Collapsed(node.shape, {axis}), OrderOf(to), {from, to});
  std::vector<Loop*> independent;
  for (Loop& loop : loops) independent.push_back(&loop);
  ParallelizeLoops(independent, CountOf(context.node(x).shape) * kWorkPerElement, text);

  const std::string entry = absl::Substitute("Ranked<$0, $1, $2>", context.ElementType(x),
                                             descending, ordering == Ordering::kStableSort);
  text.Line("auto* line = " + text.Workspace(size * kSortEntryBytes, entry) + ";");
  OpenLoops(loops, 0, loops.size(), text);
  std::string reader = context.Reader(x, text);
  reader += OffsetText(loops, from, text);
  std::string writer = context.Writer(id, text);
  writer += OffsetText(loops, to, text);
  const std::string length = text.Number(size);
  const std::string count = text.Number(node.shape[axis]);
  const std::string values = absl::StrJoin({reader, text.Number(from[axis]), length}, ", ");
  text.Line(ordering == Ordering::kSort || ordering == Ordering::kStableSort
                ? absl::Substitute("SortLine(line, $0);", values)
                : absl::Substitute("SelectFromLine(line, $0, $1, $2);", values, count,
                                   ordering == Ordering::kSortedSelection));
  text.Line(absl::Substitute("for (long i = 0; i < $0; ++i) ($1)[i * $2] = line[i].position;",
                             count, writer, text.Number(to[axis])));
  text.Close(loops.size());
  return text;
}

}  // namespace sotd::compiler
