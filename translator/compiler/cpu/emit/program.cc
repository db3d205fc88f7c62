#include "translator/compiler/cpu/emit/program.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "translator/compiler/cpu/bands.h"
#include "translator/compiler/cpu/emit/indexed.h"
#include "translator/compiler/cpu/emit/loops.h"
#include "translator/compiler/cpu/emit/routines.h"
#include "translator/compiler/cpu/products.h"

namespace sotd::compiler {
namespace {

void Assign(const Dims& values, google::protobuf::RepeatedField<int64_t>* field) {
  field->Add(values.begin(), values.end());
}

// The array is dense. oneDNN wants true strides on axes of size 1 too, so they follow
// `usual_order`.
void DescribeArray(const EmitContext& context, NodeId id, const Dims& usual_order,
                   v1::Array* array) {
  const Shape& shape = context.node(id).shape;
  const bool is_usual = context.strides(id) == DenseStrides(shape, usual_order);
  const Dims order = is_usual ? usual_order : OrderOf(context.strides(id));
  Shape strides = context.strides(id);
  Size stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] == 1) strides[*axis] = stride;
    stride = stride * shape[*axis];
  }
  *array->mutable_address() = context.AddressOf(id);
  Assign(context.formulas.Of(shape), array->mutable_shape());
  Assign(context.formulas.Of(strides), array->mutable_strides());
}

void DescribeProduct(const EmitContext& context, NodeId id, v1::MatrixProduct* product) {
  const Node& node = context.node(id);
  const Dims order = AxesBetween(0, std::ssize(node.shape));
  DescribeArray(context, node.operands[0], order, product->mutable_left());
  DescribeArray(context, node.operands[1], order, product->mutable_right());
  DescribeArray(context, id, order, product->mutable_result());
}

void DescribeConvolution(const EmitContext& context, NodeId id, v1::Convolution* convolution) {
  const Node& node = context.node(id);
  NodeId image = node.operands[0];
  NodeId weights = node.operands[1];
  NodeId result = id;
  if (node.primitive == Primitive::kConvolutionImageGradient) {
    convolution->set_pass(v1::Convolution::INPUT_GRADIENT);
    std::swap(image, result);
  } else if (node.primitive == Primitive::kConvolutionWeightGradient) {
    convolution->set_pass(v1::Convolution::WEIGHT_GRADIENT);
    std::swap(weights, result);
  }
  DescribeArray(context, image, {0, 2, 3, 1}, convolution->mutable_input());
  DescribeArray(context, weights, {0, 1, 2, 3}, convolution->mutable_weights());
  DescribeArray(context, result, {0, 2, 3, 1}, convolution->mutable_output());
  Assign(node.window.strides, convolution->mutable_strides());
  Assign(node.window.dilations, convolution->mutable_dilations());
  Assign(node.window.padding_before, convolution->mutable_padding_before());
  Assign(node.window.padding_after, convolution->mutable_padding_after());
  convolution->set_groups(node.window.groups);
}

void DescribeBands(const EmitContext& context, const Bands& bands, v1::Repeat* repeat) {
  repeat->set_count(context.formulas.Of(bands.count));
  for (const auto& [array, stride] : bands.arguments) {
    *repeat->add_arguments() = context.AddressOf(array);
    repeat->add_strides(
        context.formulas.Of(stride * sir::ByteCount(context.layout.DTypeOf(array))));
  }
}

// The shape, what it is computed from if that is no loop, and each primitive once.
std::string LabelOf(const EmitContext& context, const Step& step) {
  std::string label = Text(step.domain);
  std::set<Primitive> seen;
  for (const NodeId id : step.members) {
    const Node& node = context.node(id);
    if (seen.insert(node.primitive).second) label.append(" ").append(NameOf(node.primitive));
    if (IsLoop(node.primitive)) continue;
    for (const NodeId operand : node.operands) label += " " + Text(context.node(operand).shape);
  }
  return label;
}

KernelText KernelOf(const EmitContext& context, const Step& step) {
  const NodeId id = step.members[0];
  if (context.node(id).primitive == Primitive::kMatMul) return EmitProduct(context, id);
  if (IsRecurrent(context.node(id).primitive)) return EmitRecurrent(context, id);
  if (IsWindowed(context.node(id).primitive)) return EmitWindowed(context, id);
  if (!IsLoop(context.node(id).primitive)) return EmitIndexed(context, id);
  std::optional<KernelText> transpose = EmitTranspose(context, step);
  return transpose ? *std::move(transpose) : EmitLoops(context, step);
}

}  // namespace

v1::Program EmitProgram(const EmitContext& context, const std::vector<Step>& steps, Module& module,
                        absl::FunctionRef<v1::Program(const Layout&)> compile_body) {
  const Graph& graph = context.layout.graph;
  v1::Program program;
  program.set_scratch_bytes(context.memory.scratch_bytes);
  for (const Step& step : steps) {
    const NodeId id = step.members[0];
    const Node& node = graph[id];
    if (node.primitive == Primitive::kConcat) continue;  // Its parts are in place.
    v1::Task& task = *program.add_tasks();
    if (step.bands) {
      task.set_label(absl::StrCat(step.bands->count.ToString(), " bands"));
      DescribeBands(context, *step.bands, task.mutable_repeat());
      *task.mutable_repeat()->mutable_body() = compile_body(step.bands->body);
      continue;
    }
    task.set_label(LabelOf(context, step));
    if (node.primitive == Primitive::kMatMul && PrefersOneDnn(context.target) &&
        IsLargeProduct(graph, node)) {
      DescribeProduct(context, id, task.mutable_matrix_product());
    } else if (IsConvolution(node.primitive) && !IsDepthwise(graph, node)) {
      DescribeConvolution(context, id, task.mutable_convolution());
    } else {
      module.Add(KernelOf(context, step), task.mutable_kernel());
    }
  }
  return program;
}

}  // namespace sotd::compiler
