#include "translator/compiler/cpu/emit/onednn.h"

#include "translator/compiler/cpu/convolutions.h"

namespace sotd::compiler {
namespace {

void Assign(const Dims& values, google::protobuf::RepeatedField<int64_t>* field) {
  field->Add(values.begin(), values.end());
}

// The node is dense. oneDNN wants true strides on axes of size 1 too, so they follow `usual_order`.
v1::Array DescribeNode(const EmitContext& context, NodeId id, const Dims& usual_order) {
  const Shape& shape = context.node(id).shape;
  const bool is_usual = context.strides(id) == DenseStrides(shape, usual_order);
  const Dims order = is_usual ? usual_order : OrderOf(context.strides(id));
  Shape strides = context.strides(id);
  Size stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] == 1) strides[*axis] = stride;
    stride = stride * shape[*axis];
  }
  return DescribeArray(context.AddressOf(id), shape, strides, context.expressions);
}

}  // namespace

v1::Array DescribeArray(const v1::Address& address, const Shape& shape, const Shape& strides,
                        SizeExpressions& expressions) {
  v1::Array array;
  *array.mutable_address() = address;
  Assign(expressions.Of(shape), array.mutable_shape());
  Assign(expressions.Of(strides), array.mutable_strides());
  return array;
}

v1::MatrixProduct DescribeProduct(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Dims order = AxesBetween(0, std::ssize(node.shape));
  v1::MatrixProduct product;
  product.set_rounds(context.target.has_matrix_unit);
  *product.mutable_left() = DescribeNode(context, node.operands[0], order);
  *product.mutable_right() = DescribeNode(context, node.operands[1], order);
  *product.mutable_result() = DescribeNode(context, id, order);
  return product;
}

v1::Convolution DescribeConvolution(const EmitContext& context, NodeId id) {
  const auto& window = context.node(id).as<Window>();
  const auto [image, weights, result] = ArraysByRole(context.layout.graph, id);
  v1::Convolution convolution;
  convolution.set_pass(id == image     ? v1::Convolution::INPUT_GRADIENT
                       : id == weights ? v1::Convolution::WEIGHT_GRADIENT
                                       : v1::Convolution::FORWARD);
  *convolution.mutable_input() = DescribeNode(context, image, OrderOfImages());
  *convolution.mutable_weights() = DescribeNode(context, weights, {0, 1, 2, 3});
  *convolution.mutable_output() = DescribeNode(context, result, OrderOfImages());
  Assign(window.strides, convolution.mutable_strides());
  Assign(window.dilations, convolution.mutable_dilations());
  Assign(window.padding_before, convolution.mutable_padding_before());
  Assign(window.padding_after, convolution.mutable_padding_after());
  convolution.set_rounds(context.target.rounds_products);
  convolution.set_groups(window.groups);
  return convolution;
}

}  // namespace sotd::compiler
