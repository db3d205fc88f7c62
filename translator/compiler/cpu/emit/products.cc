#include "translator/compiler/cpu/emit/products.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/emit/loops.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

std::string NameOf(const Microkernels& microkernels) {
  return absl::Substitute("kMicrokernels<$0, $1, $2$3>", microkernels.rows, microkernels.fewer_rows,
                          microkernels.vectors, microkernels.rounds ? ", Bfloat16Arithmetic" : "");
}

std::string NameOf(const Microkernels& microkernels, const Size& rows, KernelText& text) {
  if (rows.is_constant()) return NameOf(microkernels);
  return absl::Substitute("$0 <= $1 ? $2 : $3", text.Number(rows), kStreamedRows,
                          NameOf({.vectors = 4}), NameOf(microkernels));
}

void EmitProduct(const EmitContext& context, NodeId id, const Cluster* epilogue, KernelText& text) {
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

  // Loading the right operand costs about as much as a few more rows.
  Shape effort = node.shape;
  effort[row] = effort[row] + 8;
  const std::string chunk = ParallelizeLoopsAndRoutine(batch, CountOf(effort) * depth / 16, text);
  const std::string finish = EmitEpilogue(context, epilogue, text);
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
  const Packing packing = context.layout.graph.PackingOf(right);
  Shape steps = {right_strides[row], columns == 1 ? 1 : right_strides[column]};
  if (packing != Packing::kNone) steps = {0, 0};
  const Shape sizes = {rows,
                       columns,
                       depth,
                       left_strides[row],
                       left_strides[column],
                       steps[0],
                       steps[1],
                       context.strides(id)[row]};
  arguments.push_back(absl::StrCat("{", text.Numbers(sizes), "}"));
  const std::string operands = absl::StrJoin(arguments, ", ");

  const bool takes_dots = row < column && SuitsDotProducts(context.layout, node);
  if (takes_dots && !rows.is_constant())
    text.Line(absl::Substitute("if ($0 <= $1)", text.Number(rows), kFewDotRows));
  if (takes_dots)
    text.Line(absl::Substitute("MultiplyByDots($0, $1, $2);", operands, finish, chunk));
  if (takes_dots && !rows.is_constant()) text.Line("else");
  if (!takes_dots || !rows.is_constant()) {
    const Microkernels chosen =
        ChooseMicrokernels(rows, columns, node.dtype, packing, context.target);
    const std::string name =
        packing == Packing::kNone ? NameOf(chosen, rows, text) : NameOf(chosen);
    const std::string workspace =
        text.Workspace(WorkspaceBytesOf(chosen, node.dtype), context.ElementType(id));
    const Size bytes = BytesOf({depth, columns}, node.dtype);
    const bool may_stream = (!rows.is_constant() || rows.hint() <= kMostStreamingRows) &&
                            (!bytes.is_constant() || bytes.hint() >= kBlockBytes);
    text.Line(absl::Substitute("Multiply($0, $1, $2, $3, $4$5);", operands, name, finish, workspace,
                               chunk, may_stream ? ", true" : ""));
  }
  text.Close(batch.size());
}

KernelText EmitPack(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Shape& shape = node.shape;
  const Microkernels chosen = MicrokernelsOfPack(node, context.target);
  KernelText text(context.expressions);
  const std::string from = context.Reader(node.operands[0], text);
  const std::string to = context.Writer(id, text);
  const std::string workspace = text.Workspace(kBlockBytes, context.ElementType(id));
  const bool is_matrix = shape.size() == 2;
  const std::string sizes = text.Numbers({shape[0], shape[1]});
  const std::string taps = is_matrix ? "" : ", " + text.Number(shape[2] * shape[3]);
  text.Line(absl::Substitute("$0($1, $2, $3$4, $5, $6, $7);",
                             is_matrix ? "PackMatrix" : "PackFilters", from, to, sizes, taps,
                             chosen.width, chosen.rounds ? "&kToBfloat16" : "nullptr", workspace));
  if (node.as<Packing>() == Packing::kTransformed)
    text.Line(absl::Substitute("TransformAhead($0, $1, $2);", to, sizes, chosen.width));
  return text;
}

}  // namespace sotd::compiler
