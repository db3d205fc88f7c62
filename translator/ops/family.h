#pragma once

// All that the file of a family needs. It declares each function that table.inc names, so an op
// has no header of its own.

#include <type_traits>

#include "base/status_macros.h"
#include "translator/ops/forms.h"
#include "translator/ops/idioms.h"
#include "translator/ops/shapes.h"
#include "translator/ops/table.h"

namespace sotd::ops {

using forms::Parse;

// Tells the results of a call from its arguments, and describes its form. It fails as eager would.
using ShapeRule = Outcome(Context& call);

// Computes the op's leading results. It follows Paddle's CPU kernels at kinks, NaN and infinities,
// and refuses a case that it does not cover.
template <typename Form>
using Lowering =
    std::conditional_t<std::is_same_v<Form, forms::Unary>, Term(Term x),
                       std::conditional_t<std::is_same_v<Form, forms::None>, Lowered(Site& site),
                                          Lowered(Site& site, const Form& form)>>;

#define LEAF(callee, signature, rule, ...) ShapeRule rule;
#define OP(kind, name, form, lowering, saves, traits, folding, ...) \
  Lowering<forms::form> lowering;                                   \
  SaveRule saves;                                                   \
  __VA_ARGS__
#include "translator/ops/table.inc"
#undef OP
#undef LEAF

// Whether the leaf that is being called is in that row.
inline bool Spells(const Context& call, Kind kind) {
  return call.rule().form == &DefinitionOf(kind);
}

// Another Python object for the argument x, which the compiler sees through.
inline Argument Twin(Context& call) {
  call.DescribeAs(DefinitionOf(Kind::kIdentity), {"x"});
  return call.Twin(call.tensor("x"));
}

}  // namespace sotd::ops
