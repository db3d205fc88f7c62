// Copies of a tensor, perhaps in another dtype or on another device.

#include <string>

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome CastRule(Context& call) {
  call.Describe({"x"});
  const Tensor x = call.tensor("x");
  const DType dtype = call.dtype("dtype");
  const std::optional<double> number = IsFloat(dtype) ? call.FloatIn(x) : std::nullopt;
  return number ? call.Filled(dtype, x.shape, Constant::Float(*number)) : call.New(dtype, x.shape);
}

// The conversion is that of every unary form.
Term LowerCopy(Term x) { return x; }

// It records no gradient.
Outcome CopyToRule(Context& call) {
  if (call.argument("place").constant.ToString().find("undefined") != std::string::npos) {
    return NotSupported("a copy to no particular device");
  }
  Tensor x = call.tensor("x");
  Argument copy = call.New(x.dtype, x.shape);
  if (!x.IsSurelyContiguous()) call.op().results[0].meta.strides.reset();
  return copy;
}

}  // namespace sotd::ops
