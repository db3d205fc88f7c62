#pragma once

// A view without a history is only a shape, strides and an offset. The worker can make one several
// times as fast as Paddle's call does.

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/size_expressions.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// Whether the op gives such a view, and its layout is known.
bool IsPlainView(const sir::Op& op);

v1::View DescribeView(const sir::Op& op, SizeExpressions& expressions);

}  // namespace sotd::compiler
