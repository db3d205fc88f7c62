#pragma once

// Tasks that the worker hands to oneDNN.

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

v1::Array DescribeArray(const v1::Address& address, const Shape& shape, const Shape& strides,
                        SizeExpressions& expressions);

v1::MatrixProduct DescribeProduct(const EmitContext& context, NodeId id);

v1::Convolution DescribeConvolution(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
