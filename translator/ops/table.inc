// Every op that has a shape rule, by family. Any other is left to Paddle's inference and to replay.
// docs/contributors/ops.md is generated from this table.
//
//   OP(kind, name, form, lowering, saves, traits, folding, leaves)
//
//   form      The struct of its attributes, in forms.h.
//   lowering  Computes it from primitives. Its gradient follows from theirs.
//   saves     What eager Paddle's backward reads of it; see saves.h.
//   traits    What passes must know of it; see Trait in table.h.
//   folding   Computes it on small tensors of known ints; see folding.h.
//   leaves    The native functions that spell it.
//
//   LEAF(callee, signature, rule, dtypes, traits)
//
// These are the fields of Rule in sir/analysis/rule.h. A LEAF outside any OP has no form, so only
// replay runs it. The table declares the functions that it names; the family's folder defines them.

// ---- elementwise/arithmetic.cc

OP(kAdd, "add", None, LowerAdd, KeepsNothing, kPlainInPlace, FoldBinary,
   LEAF("add", kTwoTensors, ArithmeticRule, kPlain, kInPlaceToo | kEmptyToo)
   LEAF("Tensor.__add__", kOperator, ArithmeticRule, kPlain, kEmptyToo)
   LEAF("Tensor.__radd__", kReflected, ArithmeticRule, kPlain, kEmptyToo))
OP(kSubtract, "subtract", None, LowerSubtract, KeepsNothing, kPlainInPlace, FoldBinary,
   LEAF("subtract", kTwoTensors, ArithmeticRule, kNumbers, kInPlaceToo | kEmptyToo)
   LEAF("Tensor.__sub__", kOperator, ArithmeticRule, kNumbers, kEmptyToo)
   LEAF("Tensor.__rsub__", kReflected, ArithmeticRule, kNumbers, kEmptyToo))
OP(kMultiply, "multiply", None, LowerMultiply, KeepsFactors, kKeepsStrided, FoldBinary,
   LEAF("multiply", kTwoTensors, ArithmeticRule, kPlain, kInPlaceToo | kEmptyToo)
   LEAF("Tensor.__mul__", kOperator, ArithmeticRule, kPlain, kEmptyToo)
   LEAF("Tensor.__rmul__", kReflected, ArithmeticRule, kPlain, kEmptyToo))
OP(kDivide, "divide", None, LowerDivide, SavesOfDivide, kKeepsStrided, nullptr,
   LEAF("divide", kTwoTensors, ArithmeticRule, kFloats, kInPlaceToo | kEmptyToo)
   LEAF("Tensor.__truediv__", kOperator, ArithmeticRule, kFloats, kEmptyToo)
   LEAF("Tensor.__rtruediv__", kReflected, ArithmeticRule, kFloats, kEmptyToo))
OP(kFloorDivide, "floor_divide", None, LowerFloorDivide, KeepsNothing,
   kDiscontinuous | kGivesBare, FoldBinary,
   LEAF("floor_divide", kTwoTensors, FloorDivideRule, kNumbers, 0)
   LEAF("Tensor.__floordiv__", kOperator, FloorDivideRule, kNumbers, 0)
   LEAF("Tensor.__rfloordiv__", kReflected, FloorDivideRule, kNumbers, 0))
OP(kRemainder, "remainder", None, LowerRemainder, KeepsOperands, kDiscontinuous, FoldBinary,
   LEAF("remainder", kTwoTensors, CheckedArithmeticRule, kNumbers, kInPlaceToo)
   LEAF("Tensor.__mod__", kOperator, CheckedArithmeticRule, kNumbers, 0)
   LEAF("Tensor.__rmod__", kReflected, CheckedArithmeticRule, kNumbers, 0))
OP(kPower, "pow", None, LowerPower, KeepsOperands, kApproximate, nullptr,
   LEAF("pow", "Tensor x, number y", PowerOfNumberRule, kNumbers, kInPlaceToo)
   LEAF("elementwise_pow", kTwoTensors, CheckedArithmeticRule, kNumbers, 0)
   LEAF("Tensor.__pow__", kOperator, CheckedArithmeticRule, kNumbers, 0)
   LEAF("Tensor.__rpow__", kReflected, CheckedArithmeticRule, kNumbers, 0))
OP(kScale, "scale", Scale, LowerScale, KeepsNothing, kPlainInPlace, FoldScale,
   LEAF("scale", "Tensor x, number scale, number bias, bool bias_after_scale", ScaleRule, kNumbers,
        kInPlaceToo | kEmptyToo))
OP(kAddAll, "add_n", None, LowerAddAll, KeepsNothing, 0, nullptr,
   LEAF("add_n", "Tensors x", AddAllRule, kNumbers, 0))
OP(kLerp, "lerp", None, LowerLerp, SavesOfLerp, kPlainInPlace, nullptr,
   LEAF("lerp", "Tensor x, Tensor y, Data weight", LerpRule, kFloats, kInPlaceToo))

// ---- elementwise/comparisons.cc

OP(kEqual, "equal", Compared, LowerEqual, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("equal", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__eq__", kOperator, CompareRule, kPlain, 0))
OP(kNotEqual, "not_equal", Compared, LowerNotEqual, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("not_equal", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__ne__", kOperator, CompareRule, kPlain, 0))
OP(kLess, "less_than", Compared, LowerLess, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("less_than", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__lt__", kOperator, CompareRule, kPlain, 0))
OP(kAtMost, "less_equal", Compared, LowerAtMost, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("less_equal", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__le__", kOperator, CompareRule, kPlain, 0))
OP(kGreater, "greater_than", Compared, LowerGreater, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("greater_than", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__gt__", kOperator, CompareRule, kPlain, 0))
OP(kAtLeast, "greater_equal", Compared, LowerAtLeast, KeepsNothing, kDiscontinuous, FoldBinary,
   LEAF("greater_equal", kTwoTensors, CompareRule, kPlain, 0)
   LEAF("Tensor.__ge__", kOperator, CompareRule, kPlain, 0))
OP(kIsNan, "isnan", None, LowerIsNan, KeepsNothing, 0, nullptr,
   LEAF("isnan", kOneData, PredicateRule, kNumbers, 0))
OP(kIsInfinite, "isinf", None, LowerIsInfinite, KeepsNothing, 0, nullptr,
   LEAF("isinf", kOneData, PredicateRule, kNumbers, 0))
OP(kIsFinite, "isfinite", None, LowerIsFinite, KeepsNothing, 0, FoldIsFinite,
   LEAF("isfinite", kOneData, PredicateRule, kNumbers, 0))

// ---- elementwise/logic.cc

OP(kLogicalAnd, "logical_and", None, LowerAnd, KeepsNothing, 0, nullptr,
   LEAF("logical_and", kTwoData, LogicalRule, kPlain, 0))
OP(kLogicalOr, "logical_or", None, LowerOr, KeepsNothing, 0, nullptr,
   LEAF("logical_or", kTwoData, LogicalRule, kPlain, 0))
OP(kLogicalXor, "logical_xor", None, LowerXor, KeepsNothing, 0, nullptr,
   LEAF("logical_xor", kTwoData, LogicalRule, kPlain, 0))
OP(kLogicalNot, "logical_not", None, LowerNot, KeepsNothing, 0, nullptr,
   LEAF("logical_not", kOneData, PredicateRule, kPlain, 0))
OP(kBitwiseAnd, "bitwise_and", None, LowerAnd, KeepsNothing, 0, nullptr,
   LEAF("bitwise_and", kTwoData, UnpromotedRule, kBits, 0))
OP(kBitwiseOr, "bitwise_or", None, LowerOr, KeepsNothing, 0, nullptr,
   LEAF("bitwise_or", kTwoData, UnpromotedRule, kBits, 0))
OP(kBitwiseXor, "bitwise_xor", None, LowerXor, KeepsNothing, 0, nullptr,
   LEAF("bitwise_xor", kTwoData, UnpromotedRule, kBits, 0))
OP(kBitwiseNot, "bitwise_not", None, LowerNot, KeepsNothing, 0, nullptr,
   LEAF("bitwise_not", kOneData, MapRule, kBools | kIndices, 0))
OP(kShiftLeft, "shift_left", Shift, LowerShiftLeft, KeepsNothing, 0, nullptr,
   LEAF("bitwise_left_shift", "Data x, Data y, bool is_arithmetic", ShiftRule, kIndices, 0))
OP(kShiftRight, "shift_right", Shift, LowerShiftRight, KeepsNothing, 0, nullptr,
   LEAF("bitwise_right_shift", "Data x, Data y, bool is_arithmetic", ShiftRule, kIndices, 0))

// ---- elementwise/selection.cc

OP(kMaximum, "maximum", None, LowerMaximum, KeepsOperands, kKeepsStrided, FoldBinary,
   LEAF("maximum", kTwoTensors, ArithmeticRule, kNumbers, 0))
OP(kMinimum, "minimum", None, LowerMinimum, KeepsOperands, kKeepsStrided, FoldBinary,
   LEAF("minimum", kTwoTensors, ArithmeticRule, kNumbers, 0))
OP(kFmax, "fmax", None, LowerFmax, KeepsOperands, kKeepsStrided, nullptr,
   LEAF("fmax", kTwoTensors, UnpromotedRule, kNumbers, 0))
OP(kFmin, "fmin", None, LowerFmin, KeepsOperands, kKeepsStrided, nullptr,
   LEAF("fmin", kTwoTensors, UnpromotedRule, kNumbers, 0))
OP(kHeaviside, "heaviside", None, LowerHeaviside, KeepsFirst, kDiscontinuous | kKeepsStrided,
   nullptr, LEAF("heaviside", "Tensor x, Tensor y", UnpromotedRule, kFloats, 0))
OP(kCopySign, "copysign", None, LowerCopySign, KeepsOperands, kDiscontinuous | kKeepsStrided,
   nullptr, LEAF("copysign", "Tensor x, Tensor y", UnpromotedRule, kFloats, 0))
OP(kClip, "clip", None, LowerClip, SavesOfClip, 0, nullptr,
   LEAF("clip", "Tensor x, number|Data min, number|Data max", ClipRule, kNumbers, kInPlaceToo))
OP(kWhere, "where", None, LowerWhere, SavesOfWhere, 0, nullptr,
   LEAF("where", "Data condition, Tensor x, Tensor y", WhereRule, kPlain, 0)
   LEAF("masked_fill", "Tensor x, Data mask, Tensor value", MaskedFillRule, kPlain, kInPlaceToo))
OP(kTril, "tril", Triangle, LowerTril, KeepsNothing, 0, nullptr,
   LEAF("tril", "Tensor x|input, int diagonal=0", TriangleRule, kPlain, kInPlaceToo))
OP(kTriu, "triu", Triangle, LowerTriu, KeepsNothing, 0, nullptr,
   LEAF("triu", "Tensor x|input, int diagonal=0", TriangleRule, kPlain, kInPlaceToo))

// ---- elementwise/copies.cc

OP(kCast, "cast", Unary, LowerCopy, KeepsNothing, 0, FoldUnchanged,
   LEAF("cast", "Tensor x, dtype dtype", CastRule, kEvery, kEmptyToo))
OP(kCopy, "copy", Unary, LowerCopy, KeepsNothing, 0, FoldUnchanged,
   LEAF("assign", "Tensor x", MapRule, kEvery, 0)
   LEAF("conj", "Tensor x", MapRule, kNumbers, 0)
   LEAF("Tensor.clone", "Tensor x", MapRule, kEvery, 0))
LEAF("Tensor._copy_to", "Data x, place place, bool blocking", CopyToRule, kEvery, kMoves)

// ---- elementwise/functions.cc

OP(kAbs, "abs", Unary, LowerAbs, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("abs", kOneTensor, MapRule, kNumbers, kInPlaceToo))
OP(kSign, "sign", Unary, LowerSign, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("sign", kOneTensor, MapRule, kNumbers, 0))
OP(kFloor, "floor", Unary, LowerFloor, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("floor", kOneTensor, MapRule, kFloats, kInPlaceToo | kEmptyToo))
OP(kCeil, "ceil", Unary, LowerCeil, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("ceil", kOneTensor, MapRule, kFloats, kInPlaceToo | kEmptyToo))
OP(kRound, "round", Round, LowerRound, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("round", "Tensor x|input, int decimals=0", RoundRule, kFloats, kInPlaceToo))
OP(kSquare, "square", Unary, LowerSquare, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("square", kOneTensor, MapRule, kNumbers, 0))
OP(kReciprocal, "reciprocal", Unary, LowerReciprocal, KeepsResult, 0, nullptr,
   LEAF("reciprocal", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kSqrt, "sqrt", Unary, LowerSqrt, KeepsResult, kApproximate, nullptr,
   LEAF("sqrt", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kRsqrt, "rsqrt", Unary, LowerRsqrt, KeepsResult, kApproximate, nullptr,
   LEAF("rsqrt", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kExp, "exp", Unary, LowerExp, KeepsResult, kApproximate | kPlainInPlace, nullptr,
   LEAF("exp", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kExpm1, "expm1", Unary, LowerExpm1, KeepsResult, kApproximate, nullptr,
   LEAF("expm1", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kLog, "log", Unary, LowerLog, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("log", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kLog2, "log2", Unary, LowerLog2, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("log2", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kLog10, "log10", Unary, LowerLog10, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("log10", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kLog1p, "log1p", Unary, LowerLog1p, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("log1p", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kTanh, "tanh", Unary, LowerTanh, KeepsResult, kApproximate | kPlainInPlace, nullptr,
   LEAF("tanh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo)
   LEAF("legacy_ops.tanh", "Tensor x", MapRule, kFloats, 0))
OP(kScaledTanh, "stanh", ScaledTanh, LowerScaledTanh, KeepsFirst, kApproximate, nullptr,
   LEAF("stanh", "Tensor x, float inner, float outer", ScaledTanhRule, kFloats, 0))
OP(kErf, "erf", Unary, LowerErf, KeepsFirst, kApproximate, nullptr,
   LEAF("erf", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kTruncate, "trunc", Unary, LowerTruncate, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("trunc", kOneTensor, MapRule, kFloats, 0))
OP(kLogit, "logit", Logit, LowerLogit, KeepsFirst, kApproximate, nullptr,
   LEAF("logit", "Tensor x, float eps", LogitRule, kFloats, 0))

// ---- elementwise/gamma.cc

OP(kLogGamma, "lgamma", None, LowerLogGamma, KeepsFirst, kApproximate, nullptr,
   LEAF("lgamma", kOneTensor, MapRule, kFloats, 0)
   LEAF("gammaln", "Tensor x", MapRule, kFloats, 0))
OP(kDigamma, "digamma", None, LowerDigamma, KeepsFirst, kApproximate, nullptr,
   LEAF("digamma", kOneTensor, MapRule, kFloats, 0))

// ---- elementwise/special.cc

OP(kBessel0, "i0", None, LowerBessel0, KeepsFirst, kApproximate, nullptr,
   LEAF("i0", "Tensor x", MapRule, kFloats, 0))
OP(kScaledBessel0, "i0e", None, LowerScaledBessel0, KeepsResultAndFirst, kApproximate, nullptr,
   LEAF("i0e", "Tensor x", MapRule, kFloats, 0))
OP(kBessel1, "i1", None, LowerBessel1, KeepsResultAndFirst, kApproximate, nullptr,
   LEAF("i1", "Tensor x", MapRule, kFloats, 0))
OP(kScaledBessel1, "i1e", None, LowerScaledBessel1, KeepsResultAndFirst, kApproximate, nullptr,
   LEAF("i1e", "Tensor x", MapRule, kFloats, 0))
OP(kInverseErf, "erfinv", None, LowerInverseErf, KeepsResult, kApproximate, nullptr,
   LEAF("erfinv", "Tensor x", MapRule, kFloats, 0))

// ---- elementwise/trigonometry.cc

OP(kSin, "sin", Unary, LowerSin, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("sin", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kCos, "cos", Unary, LowerCos, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("cos", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kTan, "tan", Unary, LowerTan, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("tan", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAsin, "asin", Unary, LowerAsin, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("asin", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAcos, "acos", Unary, LowerAcos, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("acos", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAtan, "atan", Unary, LowerAtan, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("atan", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kSinh, "sinh", Unary, LowerSinh, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("sinh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kCosh, "cosh", Unary, LowerCosh, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("cosh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAsinh, "asinh", Unary, LowerAsinh, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("asinh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAcosh, "acosh", Unary, LowerAcosh, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("acosh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAtanh, "atanh", Unary, LowerAtanh, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("atanh", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo))
OP(kAtan2, "atan2", None, LowerAtan2, KeepsOperands, kApproximate, nullptr,
   LEAF("atan2", kTwoTensors, Atan2Rule, kFloats, 0))

// ---- elementwise/activations.cc
// The old BatchNorm layer finds its activation by name, among the `legacy_ops` of Paddle 1.

OP(kRelu, "relu", Unary, LowerRelu, KeepsResult, kPlainInPlace, nullptr,
   LEAF("relu", kOneTensor, MapRule, kFloats, kInPlaceToo | kEmptyToo)
   LEAF("legacy_ops.relu", "Tensor x", MapRule, kFloats, 0))
OP(kRelu6, "relu6", Unary, LowerRelu6, KeepsResult, 0, nullptr,
   LEAF("relu6", kOneTensor, MapRule, kFloats, 0)
   LEAF("legacy_ops.relu6", "Tensor x", MapRule, kFloats, 0))
OP(kLeakyRelu, "leaky_relu", LeakyRelu, LowerLeakyRelu, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("leaky_relu", "Tensor x, float negative_slope", LeakyReluRule, kFloats, kInPlaceToo))
OP(kPrelu, "prelu", Channels, LowerPrelu, KeepsOperands, 0, nullptr,
   LEAF("prelu", "Tensor x, Tensor slopes, str format, str mode", PreluRule, kFloats, 0))
OP(kElu, "elu", Elu, LowerElu, KeepsResultAndFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("elu", "Tensor x, float alpha", EluRule, kFloats, kInPlaceToo))
OP(kCelu, "celu", Elu, LowerCelu, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("celu", "Tensor x, float alpha", EluRule, kFloats, 0))
OP(kSelu, "selu", Selu, LowerSelu, KeepsResult, kApproximate, nullptr,
   LEAF("selu", "Tensor x, float scale, float alpha", SeluRule, kFloats, 0))
OP(kGelu, "gelu", Gelu, LowerGelu, KeepsFirst, kApproximate, nullptr,
   LEAF("gelu", "Tensor x|input, any approximate=False", GeluRule, kFloats, 0)
   LEAF("legacy_ops.gelu", "Tensor x", ExactGeluRule, kFloats, 0))
OP(kSigmoid, "sigmoid", Unary, LowerSigmoid, KeepsResult, kApproximate | kPlainInPlace, nullptr,
   LEAF("sigmoid", kOneTensor, MapToFloatRule, kNumbers, kInPlaceToo)
   LEAF("legacy_ops.sigmoid", "Tensor x", MapRule, kFloats, 0))
OP(kLogSigmoid, "logsigmoid", Unary, LowerLogSigmoid, KeepsFirst, kApproximate | kKeepsStrided,
   nullptr, LEAF("logsigmoid", kOneTensor, MapRule, kFloats, 0))
OP(kSilu, "silu", Unary, LowerSilu, KeepsResultAndFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("silu", kOneTensor, MapRule, kFloats, kInPlaceToo | kEmptyToo)
   LEAF("legacy_ops.silu", "Tensor x", MapRule, kFloats, 0))
OP(kSwish, "swish", Unary, LowerSwish, KeepsFirst, kApproximate, nullptr,
   LEAF("swish", kOneTensor, MapRule, kFloats, 0)
   LEAF("legacy_ops.swish", "Tensor x", MapRule, kFloats, 0))
OP(kSwiglu, "swiglu", None, LowerSwiglu, KeepsOperands, kApproximate | kKeepsStrided, nullptr,
   LEAF("swiglu", "Tensor x, Tensor? y", SwigluRule, kFloats, 0))
OP(kSoftplus, "softplus", Softplus, LowerSoftplus, KeepsFirst, kApproximate | kKeepsStrided,
   nullptr,
   LEAF("softplus", "Tensor x|input, float beta=1, float threshold=20", SoftplusRule, kFloats, 0))
OP(kMish, "mish", Threshold, LowerMish, KeepsFirst, kApproximate | kKeepsStrided, nullptr,
   LEAF("mish", "Tensor x, float threshold", ThresholdRule, kFloats, 0))
OP(kHardSwish, "hardswish", Unary, LowerHardSwish, KeepsFirst, kApproximate, nullptr,
   LEAF("hardswish", kOneTensor, MapRule, kFloats, 0)
   LEAF("legacy_ops.hard_swish", "Tensor x", MapRule, kFloats, 0))
OP(kHardSigmoid, "hardsigmoid", HardSigmoid, LowerHardSigmoid, KeepsResult, 0, nullptr,
   LEAF("hardsigmoid", "Tensor x, float slope, float offset", HardSigmoidRule, kFloats, 0))
OP(kHardTanh, "hardtanh", HardTanh, LowerHardTanh, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("hardtanh", "Tensor x, float min, float max", HardTanhRule, kFloats, kInPlaceToo))
OP(kHardShrink, "hardshrink", Threshold, LowerHardShrink, KeepsFirst, 0, nullptr,
   LEAF("hardshrink", "Tensor x, float threshold", ThresholdRule, kFloats, 0))
OP(kSoftShrink, "softshrink", Threshold, LowerSoftShrink, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("softshrink", "Tensor x, float threshold", ThresholdRule, kFloats, 0))
OP(kTanhShrink, "tanh_shrink", Unary, LowerTanhShrink, KeepsFirst, kApproximate, nullptr,
   LEAF("tanh_shrink", kOneTensor, MapRule, kFloats, 0))
OP(kSoftSign, "softsign", Unary, LowerSoftSign, KeepsFirst, kKeepsStrided, nullptr,
   LEAF("softsign", kOneTensor, MapRule, kFloats, 0))
LEAF("legacy_ops.hard_sigmoid", "Tensor x", MapRule, kFloats, 0)
LEAF("legacy_ops.mish", "Tensor x", MapRule, kFloats, 0)
LEAF("legacy_ops.elu", "Tensor x", MapRule, kFloats, 0)

// ---- creation/filled.cc

OP(kFull, "full", None, LowerFull, KeepsNothing, kGivesBare, FoldFill,
   LEAF("full", "sizes shape, number value, dtype dtype, place place", FullRule, kEvery, kEmptyToo)
   LEAF("full_with_tensor", "Data value, sizes shape, dtype dtype", FullOfTensorRule, kPlain, 0)
   LEAF("full_like", "Data x, number value, dtype? dtype, place place", FullLikeRule, kPlain, 0)
   LEAF("ones", kOfShape, OnesOrZerosRule, kEvery, kEmptyToo)
   LEAF("zeros", kOfShape, OnesOrZerosRule, kEvery, kEmptyToo)
   LEAF("ones_like", kLike, OnesOrZerosRule, kPlain, 0)
   LEAF("zeros_like", kLike, OnesOrZerosRule, kPlain, 0))
OP(kEye, "eye", None, LowerEye, KeepsNothing, kGivesBare, nullptr,
   LEAF("eye", "size rows, size columns, dtype dtype, place place", EyeRule, kNumbers, 0))
LEAF("empty", kOfShape, EmptyRule, kEvery, kEmptyToo)
LEAF("empty_like", kLike, EmptyLikeRule, kPlain, 0)

// ---- creation/constants.cc

OP(kConstant, "constant", None, LowerConstant, KeepsNothing, 0, FoldConstant,
   LEAF(helpers::leaves::kTensorOf, "any data, dtype dtype, place place, bool stop_gradient",
        TensorOfDataRule, kEvery, kEmptyToo)
   LEAF("numel", "Data x", MeasureRule, kPlain, kEmptyToo)
   LEAF("shape", "Data x", MeasureRule, kPlain, kEmptyToo)
   LEAF("shape64", "Data x", MeasureRule, kPlain, kEmptyToo))

// ---- creation/ranges.cc

OP(kArange, "arange", None, LowerArange, KeepsNothing, kGivesBare, nullptr,
   LEAF("arange", kRange, ArangeRule, kNumbers, kEmptyToo)
   LEAF("range_v2", kRange, ArangeRule, kNumbers, 0))
OP(kLinspace, "linspace", None, LowerLinspace, KeepsNothing, kGivesBare, nullptr,
   LEAF("linspace", "Data start, Data end, Data count, dtype dtype, place place", LinspaceRule,
        kNumbers, 0))
LEAF("logspace", "Data start, Data end, Data count, Data base, dtype dtype, place place",
     LinspaceRule, kNumbers, 0)

// ---- creation/random.cc

OP(kDropout, "dropout", Dropout, LowerDropout, KeepsNothing, kApproximate, nullptr,
   LEAF("dropout",
        "Tensor x, Data? seeds, float|Tensor p, bool is_test, str mode, int seed, bool fix_seed",
        DropoutRule, kFloats, 0))
OP(kRandomFloats, "random_floats", RandomFloats, LowerRandomFloats, KeepsNothing,
   kComposite | kGivesBare, nullptr,
   LEAF("uniform", "sizes shape, dtype dtype, number min, number max, int seed, place place",
        RandomFloatsRule, kFloats, 0)
   LEAF("gaussian", "sizes shape, float mean, float std, int seed, dtype dtype, place place",
        RandomFloatsRule, kFloats, 0))
LEAF("randint", "int low, int high, sizes shape, dtype dtype, place place", DrawIntegersRule,
     kIndices, 0)
LEAF("randperm", "size count, dtype dtype, place place", PermutationRule, kNumbers, 0)
LEAF("bernoulli", "Data x", BernoulliRule, kFloats, 0)
LEAF(helpers::leaves::kSeed, "number seed", SeedRule, kEvery, 0)

// ---- movement/views.cc

OP(kIdentity, "identity", None, LowerSame, KeepsNothing, 0, FoldUnchanged,
   LEAF("Tensor._tensor_use_gpudnn", "Tensor x, bool value", TwinRule, kEvery, kEmptyToo))
OP(kDetach, "detach", None, LowerSame, KeepsNothing, 0, FoldUnchanged,
   LEAF("Tensor.detach", "Data x", DetachRule, kEvery, kEmptyToo))
OP(kContiguous, "contiguous", None, LowerSame, KeepsNothing, 0, nullptr,
   LEAF("Tensor.contiguous", "Data x", ContiguousRule, kEvery, 0))
OP(kReshape, "reshape", None, LowerReshape, KeepsNothing, kAnyRank, FoldUnchanged,
   LEAF("reshape", "Tensor x, sizes shape", ReshapeRule, kEvery, kReshapes)
   LEAF("view_shape", "Tensor x, sizes shape", ViewShapeRule, kEvery, 0)
   LEAF("flatten", "Tensor x, int first, int last", FlattenRule, kEvery, kReshapes)
   LEAF("squeeze", "Tensor x, axes axes", SqueezeRule, kEvery, kReshapes)
   LEAF("unsqueeze", "Tensor x, axes axes", UnsqueezeRule, kEvery, kReshapes))
OP(kTranspose, "transpose", Transpose, LowerTranspose, KeepsNothing, kAnyRank, nullptr,
   LEAF("transpose", "Tensor x, ints perm", TransposeRule, kEvery, kEmptyToo | kReshapes))
LEAF("tensor_unfold", "Tensor x, int axis, size size, int step", SlideWindowRule, kEvery, 0)
LEAF("as_strided", "Tensor x, sizes shape, sizes strides, size offset", RestrideRule, kEvery, 0)

// ---- movement/joining.cc

OP(kConcat, "concat", Axis, LowerConcat, KeepsNothing, kSkipsEmpty, FoldJoin,
   LEAF("concat", "Tensors x, int|Tensor axis", ConcatRule, kPlain, kEmptyToo))
OP(kStack, "stack", Axis, LowerStack, KeepsNothing, 0, FoldJoin,
   LEAF("stack", "Tensors x, int axis", StackRule, kPlain, 0))
OP(kSplit, "split", Axis, LowerSplit, KeepsNothing, kGivesPieces, FoldSplit,
   LEAF("split", "Tensor x, sizes sections, int|Tensor axis", SplitRule, kPlain, 0)
   LEAF("split_with_num", "Tensor x, int count, int|Tensor axis", SplitEvenlyRule, kPlain, 0))
OP(kUnbind, "unbind", Axis, LowerSplit, KeepsNothing, kGivesPieces, FoldSplit,
   LEAF("unbind", "Tensor x, int axis", UnbindRule, kPlain, 0)
   LEAF("unstack", "Tensor x, int axis, int count", UnbindRule, kNumbers, 0))

// ---- movement/repeating.cc

OP(kExpand, "expand", None, LowerExpand, KeepsNothing, 0, nullptr,
   LEAF("expand", "Tensor x, sizes shape", ExpandRule, kPlain, 0)
   LEAF("expand_as", "Tensor x|input, Data y|other, sizes? shape=None", ExpandAsRule, kPlain, 0))
OP(kTile, "tile", None, LowerTile, KeepsNothing, 0, nullptr,
   LEAF("tile", "Tensor x, sizes repeats", TileRule, kPlain, 0))
OP(kRepeatEach, "repeat_interleave", Axis, LowerRepeatEach, KeepsNothing, 0, nullptr,
   LEAF("repeat_interleave", "Tensor x, size repeats, int axis, int total", RepeatEachRule,
        kNumbers, 0))
OP(kMeshGrid, "meshgrid", None, LowerMeshGrid, CopiesAll, 0, nullptr,
   LEAF("meshgrid", "Tensors x", MeshGridRule, kNumbers, 0))
OP(kBroadcastAll, "broadcast_tensors", None, LowerBroadcastAll, CopiesAll, 0, nullptr,
   LEAF("broadcast_tensors", "Tensors x", BroadcastAllRule, kPlain, 0))

// ---- movement/diagonals.cc

OP(kDiag, "diag", Diag, LowerDiag, KeepsNothing, 0, nullptr,
   LEAF("diag", "Tensor x, int offset, float value", DiagRule, kNumbers, 0))
OP(kDiagonal, "diagonal", Diagonal, LowerDiagonal, KeepsNothing, 0, nullptr,
   LEAF("diagonal", kOfDiagonal, DiagonalRule, kPlain, 0))
OP(kTrace, "trace", Diagonal, LowerTrace, KeepsNothing, 0, nullptr,
   LEAF("trace", kOfDiagonal, DiagonalRule, kNumbers, 0))
OP(kEmbedDiagonal, "diag_embed", Diagonal, LowerEmbedDiagonal, KeepsNothing, 0, nullptr,
   LEAF("diag_embed", "Data x, int offset, int first, int second", EmbedDiagonalRule, kNumbers, 0))

// ---- movement/ordering.cc

OP(kFlip, "flip", Flip, LowerFlip, KeepsNothing, 0, nullptr,
   LEAF("flip", "Tensor x, axes axis", FlipRule, kPlain, 0))
OP(kRoll, "roll", Roll, LowerRoll, KeepsNothing, 0, nullptr,
   LEAF("roll", "Tensor x|input, some shifts, axes? axis|dims=None", RollRule, kPlain, 0))
OP(kSort, "sort", Sort, LowerSort, KeepsPositions, kGivesPositions, nullptr,
   LEAF("argsort", "Tensor x, int axis, bool descending, bool stable", SortRule, kNumbers, 0))
OP(kTopK, "topk", TopK, LowerTopK, KeepsPositions, kGivesPositions, nullptr,
   LEAF("topk", "Tensor x, size k, int axis, bool descending, bool sorted", TopKRule, kNumbers, 0))
OP(kSearchSorted, "searchsorted", Search, LowerSearchSorted, KeepsNothing, kDiscontinuous, nullptr,
   LEAF("searchsorted", "Data x, Data values, bool narrow, bool right", SearchSortedRule, kNumbers,
        0))

// ---- movement/padding.cc

OP(kPad, "pad", Pad, LowerPad, KeepsNothing, 0, nullptr,
   LEAF("pad", "Tensor x, sizes widths, number value", PadRule, kNumbers, 0)
   LEAF("pad3d", "Tensor x, sizes widths, str mode, float value, str format", PadVolumesRule,
        kNumbers, 0))

// ---- indexing/get_item.cc
// The rule of a subscript picks among the forms below, and `identity`.

OP(kIndex, "index", Index, LowerIndex, KeepsNothing, 0, FoldIndex,
   LEAF("Tensor._getitem_dygraph", "Tensor x, index index", GetItemRule,
        kPlain | kHalves | Only(DType::kUint8), kEmptyToo)
   LEAF("slice", "Tensor x, ints axes, sizes starts, sizes ends, ints flags, ints dropped",
        SliceRule, kEvery, 0)
   LEAF("strided_slice", "Tensor x, ints axes, sizes starts, sizes ends, ints steps", SliceRule,
        kEvery, 0)
   LEAF("crop", "Tensor x, sizes shape, sizes offsets", CropRule, kNumbers, 0))
OP(kIndexByTensors, "index_by_tensors", IndexByTensors, LowerIndexByTensors, SavesOfIndexByTensors,
   kTakesIndices, nullptr, )
OP(kIndexByMask, "index_by_mask", IndexByMask, LowerIndexByMask, SavesOfIndexByMask, kComposite,
   nullptr, )

// ---- indexing/masks.cc

OP(kNonzero, "nonzero", None, LowerNonzero, KeepsNothing, kComposite | kGivesBare | kDiscontinuous,
   nullptr, LEAF("nonzero", "Data x", NonzeroRule, kPlain, 0))
OP(kMaskedSelect, "masked_select", None, LowerMaskedSelect, KeepsSecond, kComposite, nullptr,
   LEAF("masked_select", "Tensor x, Data mask", MaskedSelectRule, kPlain, 0))
OP(kSelect, "select", None, LowerSelect, KeepsNothing, kSizedByData, nullptr, )
OP(kUnique, "unique", None, LowerSelect, KeepsNothing, kSizedByData | kDiscontinuous, nullptr,
   LEAF("unique", "Data x, bool first, bool inverse, bool counts, ints axis, dtype dtype",
        UniqueRule, kNumbers, 0)
   LEAF("unique_consecutive", "Data x, bool inverse, bool counts, ints axis, dtype dtype",
        UniqueRule, kNumbers, 0))

// ---- indexing/set_item.cc

OP(kSetIndex, "set_index", Index, LowerSetIndex, KeepsNothing, kPlainInPlace | kOverwrites,
   FoldSetIndex,
   LEAF("Tensor._setitem_dygraph", "Tensor x, index index, any value", SetItemRule, kPlain, 0)
   LEAF("set_value_",
        "Tensor x, sizes starts, sizes ends, sizes steps, ints axes, ints dropped, ints inserted, "
        "ints shape, any values",
        SetSliceRule, kPlain, 0)
   LEAF("set_value_with_tensor_",
        "Tensor x, Tensor value, sizes starts, sizes ends, sizes steps, ints axes, ints dropped, "
        "ints inserted",
        SetSliceRule, kPlain, 0))
OP(kSetWhere, "set_where", None, LowerSetWhere, KeepsSecond, kPlainInPlace | kEagerOnly, nullptr, )

// ---- indexing/gathers.cc

OP(kEmbedding, "embedding", Embedding, LowerEmbedding, KeepsFirst, kTakesIndices, nullptr,
   LEAF("embedding", "Data indices, Tensor weight, int padding_index, bool sparse", EmbeddingRule,
        kFloats, 0))
OP(kGather, "gather", Gather, LowerGather, KeepsSecond, kTakesIndices, nullptr,
   LEAF("gather", "Tensor x, Data indices, int|Tensor axis", GatherRule, kPlain, 0)
   LEAF("index_select", "Tensor x, Data indices, int axis", GatherRule, kNumbers, 0))
OP(kTakeAlongAxis, "take_along_axis", TakeAlongAxis, LowerTakeAlongAxis, KeepsSecond, kTakesIndices,
   nullptr,
   LEAF("take_along_axis", "Tensor x, Data indices, int axis", TakeAlongAxisRule, kNumbers, 0)
   LEAF("index_sample", "Tensor x, Data indices", TakeAlongAxisRule, kNumbers, 0))
OP(kGatherNd, "gather_nd", None, LowerGatherNd, KeepsSecond, kTakesIndices, nullptr,
   LEAF("gather_nd", "Tensor x, Data indices", GatherNdRule, kPlain, 0))
OP(kOneHot, "one_hot", None, LowerOneHot, KeepsNothing, kGivesBare, nullptr,
   LEAF("one_hot", "Data indices, size classes", OneHotRule, kIndices, 0))
OP(kSequenceMask, "sequence_mask", None, LowerSequenceMask, KeepsNothing,
   kDiscontinuous | kGivesBare, nullptr,
   LEAF("sequence_mask", "Data lengths, size width, dtype dtype", SequenceMaskRule, kNumbers, 0))

// ---- indexing/scatters.cc

OP(kIndexAdd, "index_add", Axis, LowerIndexAdd, KeepsSecond, kTakesIndices, nullptr,
   LEAF("index_add", "Tensor x, Data indices, Tensor values, int axis", ScatterSlicesRule, kNumbers,
        kInPlaceToo))
OP(kScatter, "scatter", Scatter, LowerScatter, KeepsSecond, kTakesIndices, nullptr,
   LEAF("scatter", "Tensor x, Data indices, Tensor values, bool overwrite", ScatterSlicesRule,
        kNumbers, kInPlaceToo))
OP(kScatterNdAdd, "scatter_nd_add", None, LowerScatterNdAdd, KeepsSecond, kTakesIndices, nullptr,
   LEAF("scatter_nd_add", "Tensor x, Data indices, Tensor values", ScatterNdAddRule, kNumbers, 0))
OP(kPutAlongAxis, "put_along_axis", PutAlongAxis, LowerPutAlongAxis, KeepsSecond, kTakesIndices,
   nullptr,
   LEAF("put_along_axis",
        "Tensor x, Data indices, Tensor values, int axis, str reduce, bool include_self",
        PutAlongAxisRule, kNumbers, kInPlaceToo))
OP(kPut, "index_put", Put, LowerPut, SavesOfPut, kTakesIndices | kPlainInPlace | kEagerOnly,
   nullptr,
   LEAF("index_put", "Tensor x, any indices, Tensor values|value, bool accumulate=False",
        IndexPutRule, kPlain, kInPlaceToo))

// ---- reductions/reductions.cc

OP(kSum, "sum", Reduction, LowerSum, KeepsNothing, 0, FoldSum,
   LEAF("sum", "Tensor x|input, axes? axis|dim=None, any dtype=None, bool keepdim=False", SumRule,
        kPlain, 0))
OP(kMean, "mean", Reduction, LowerMean, KeepsNothing, 0, nullptr,
   LEAF("mean", kAlongAxes, ReduceRule, kFloats, 0)
   LEAF("mean_all", "Tensor x", ReduceRule, kFloats, 0))
OP(kMax, "max", Reduction, LowerMax, KeepsResultAndFirst, kKeepsStrided, nullptr,
   LEAF("max", kAlongAxes, ReduceRule, kNumbers, 0))
OP(kMin, "min", Reduction, LowerMin, KeepsResultAndFirst, kKeepsStrided, nullptr,
   LEAF("min", kAlongAxes, ReduceRule, kNumbers, 0))
OP(kAmax, "amax", Reduction, LowerMax, KeepsResultAndFirst, kKeepsStrided, nullptr,
   LEAF("amax", kAlongAxes, ReduceRule, kNumbers, 0))
OP(kAmin, "amin", Reduction, LowerMin, KeepsResultAndFirst, kKeepsStrided, nullptr,
   LEAF("amin", kAlongAxes, ReduceRule, kNumbers, 0))
OP(kAny, "any", Reduction, LowerMax, KeepsNothing, 0, nullptr,
   LEAF("any", kDataAlongAxes, QuantifyRule, kPlain, 0))
OP(kAll, "all", Reduction, LowerMin, KeepsNothing, 0, nullptr,
   LEAF("all", kDataAlongAxes, QuantifyRule, kPlain, 0))
OP(kArgMax, "argmax", Reduction, LowerArgMax, KeepsNothing, 0, nullptr,
   LEAF("argmax", kLocate, LocateRule, kNumbers, 0))
OP(kArgMin, "argmin", Reduction, LowerArgMin, KeepsNothing, 0, nullptr,
   LEAF("argmin", kLocate, LocateRule, kNumbers, 0))
OP(kProduct, "prod", Reduction, LowerProduct, KeepsResultAndFirst, kKeepsStrided, FoldProduct,
   LEAF("prod", "Tensor x, axes axis, bool keepdim, bool reduce_all", ReduceRule, kNumbers, 0))
OP(kLogSumExp, "logsumexp", Reduction, LowerLogSumExp, KeepsResultAndFirst, kApproximate, nullptr,
   LEAF("logsumexp", kAlongAxes, LogSumExpRule, kFloats, 0))
OP(kVectorNorm, "p_norm", VectorNorm, LowerVectorNorm, KeepsResultAndFirst, kApproximate, nullptr,
   LEAF("p_norm", "Tensor x, float p, int axis, float epsilon, bool keepdim, bool reduce_all",
        VectorNormRule, kFloats, 0)
   LEAF("frobenius_norm", "Tensor x, ints axis, bool keepdim, bool reduce_all", FrobeniusNormRule,
        kFloats, 0))
OP(kDistance, "dist", VectorNorm, LowerDistance, SavesOfDistance, kApproximate, nullptr,
   LEAF("dist", "Tensor x, Tensor y, float p", DistanceRule, kFloats, 0))

// ---- reductions/scans.cc

OP(kCumulativeSum, "cumsum", Axis, LowerCumulativeSum, KeepsNothing, 0, nullptr,
   LEAF("cumsum", "Tensor x, int|Tensor axis, bool flatten, bool exclusive, bool reverse",
        CumulativeSumRule, kNumbers, 0))
OP(kCumulativeProduct, "cumprod", Axis, LowerCumulativeProduct, KeepsResultAndFirst, 0, nullptr,
   LEAF("cumprod", "Tensor x, int axis, bool exclusive, bool reverse", CumulativeSumRule, kNumbers,
        0))

// ---- products/matmul.cc

OP(kMatmul, "matmul", Matmul, LowerMatmul, KeepsFactors, kReassociates | kKeepsStrided, nullptr,
   LEAF("matmul", "Tensor x|input, Tensor y|other, bool transpose_x=False, bool transpose_y=False",
        MatmulRule, kNumbers, 0)
   LEAF("Tensor.__matmul__", "Tensor x, Tensor y", MatmulRule, kNumbers, 0)
   LEAF("Tensor.__rmatmul__", "Tensor y, Tensor x", MatmulRule, kNumbers, 0)
   LEAF("bmm", "Tensor x|input, Tensor y|mat2", BatchedMatmulRule, kFloats, 0))
OP(kMatrixVector, "mv", Matmul, LowerMatmul, KeepsFactors, kReassociates, nullptr,
   LEAF("mv", "Tensor x, Tensor y", MatrixVectorRule, kFloats, 0))
OP(kLinear, "linear", None, LowerLinear, KeepsFactors, kReassociates | kHasWeights | kKeepsStrided,
   nullptr, LEAF("linear", "Tensor x, Tensor weight, Tensor? bias", LinearRule, kFloats, 0))
OP(kAddProduct, "addmm", AddProduct, LowerAddProduct, SavesOfAddProduct,
   kReassociates | kHasWeights, nullptr,
   LEAF("addmm", kBaseAndFactors, AddProductRule, kFloats, 0)
   LEAF("baddbmm", kBaseAndFactors, AddProductRule, kFloats, 0))

// ---- products/vectors.cc

OP(kDot, "dot", None, LowerDot, KeepsFactors, 0, nullptr,
   LEAF("dot", kTwoTensors, DotRule, kNumbers, 0))
OP(kCross, "cross", Axis, LowerCross, KeepsFactors, 0, nullptr,
   LEAF("cross", "Tensor x, Tensor y, int axis", CrossRule, kNumbers, 0))
OP(kKronecker, "kron", None, LowerKronecker, KeepsFactors, 0, nullptr,
   LEAF("kron", kTwoTensors, KroneckerRule, kNumbers, 0))

// ---- products/einsum.cc

OP(kEinsum, "einsum", Einsum, LowerEinsum, SavesOfEinsum, kReassociates | kKeepsStrided, nullptr,
   LEAF("einsum", "Tensors x, str equation", EinsumRule, kFloats, 0))

// ---- recurrent/rnn.cc

OP(kRecurrent, "rnn", Recurrent, LowerRecurrent, SavesOfRecurrent,
   kReassociates | kTiesResults | kComposite, nullptr,
   LEAF("rnn",
        "Tensor x, Tensors states, Tensors weights, Data? lengths, Workspace workspace, "
        "float dropout, bool bidirectional, int input_size, int hidden_size, int layers, str mode, "
        "int seed, bool is_test",
        RecurrentRule, kFloats, kEmptyToo))

// ---- images/convolution.cc

OP(kConv2d, "conv2d", Convolution, LowerConvolution, SavesOfConv2d,
   kReassociates | kHasWeights | kLacksThirdOrder, nullptr,
   LEAF("conv2d",
        "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, ints dilations, "
        "int groups, str format",
        Conv2dRule, kFloats, 0)
   LEAF("depthwise_conv2d", kGroupsFirst, Conv2dRule, kFloats, 0))
OP(kConv3d, "conv3d", Convolution, LowerConvolution, KeepsFactors, kReassociates | kHasWeights,
   nullptr, LEAF("conv3d", kGroupsFirst, Conv3dRule, kFloats, 0))
OP(kConv2dTranspose, "conv2d_transpose", Convolution, LowerTransposedConvolution, KeepsFactors,
   kReassociates | kHasWeights, nullptr,
   LEAF("conv2d_transpose", kTransposed, Conv2dTransposeRule, kFloats, 0)
   LEAF("depthwise_conv2d_transpose", kTransposed, Conv2dTransposeRule, kFloats, 0))
OP(kConv3dTranspose, "conv3d_transpose", Convolution, LowerTransposedConvolution, KeepsFactors,
   kReassociates | kHasWeights, nullptr,
   LEAF("conv3d_transpose", kTransposed, Conv3dTransposeRule, kFloats, 0))

// ---- images/pooling.cc
// The rules of pools pick among the forms below.

OP(kMaxPool2d, "max_pool2d", Pool, LowerMaxPool, KeepsResultAndFirst, 0, nullptr,
   LEAF("pool2d", kPool, Pool2dRule, kFloats, 0))
OP(kAveragePool2d, "avg_pool2d", Pool, LowerAveragePool, KeepsNothing, 0, nullptr, )
OP(kAdaptiveAveragePool2d, "adaptive_avg_pool2d", Channels, LowerAdaptiveAveragePool, KeepsNothing,
   0, nullptr, )
OP(kMaxPool3d, "max_pool3d", Pool, LowerMaxPool, KeepsResultAndFirst, 0, nullptr,
   LEAF("pool3d", kPool, Pool3dRule, kFloats, 0))
OP(kAveragePool3d, "avg_pool3d", Pool, LowerAveragePool, KeepsNothing, 0, nullptr, )
OP(kAdaptiveAveragePool3d, "adaptive_avg_pool3d", Channels, LowerAdaptiveAveragePool, KeepsNothing,
   0, nullptr, )

// ---- images/maxima.cc

OP(kLocateMaxima2d, "max_pool2d_with_index", Pool, LowerLocateMaxima, KeepsPositions,
   kGivesPositions, nullptr,
   LEAF("max_pool2d_with_index", kPoolWithIndex, Pool2dWithIndexRule, kFloats, 0))
OP(kLocateMaxima3d, "max_pool3d_with_index", Pool, LowerLocateMaxima, KeepsPositions,
   kGivesPositions, nullptr,
   LEAF("max_pool3d_with_index", kPoolWithIndex, Pool3dWithIndexRule, kFloats, 0))
OP(kAdaptiveMaxPool2d, "adaptive_max_pool2d", Channels, LowerAdaptiveMaxPool, KeepsPositions,
   kGivesPositions, nullptr, )
OP(kAdaptiveMaxPool3d, "adaptive_max_pool3d", Channels, LowerAdaptiveMaxPool, KeepsPositions,
   kGivesPositions, nullptr, )
OP(kUnpool, "unpool", None, LowerUnpool, KeepsSecond, kTakesIndices, nullptr,
   LEAF("unpool", kUnpooling, UnpoolRule, kFloats, 0)
   LEAF("unpool3d", kUnpooling, UnpoolRule, kFloats, 0))

// ---- images/interpolation.cc

OP(kInterpolate, "interpolate", Interpolate, LowerInterpolate, KeepsNothing, 0, nullptr,
   LEAF("nearest_interp", kInterpolation, InterpolateRule, kFloats, 0)
   LEAF("linear_interp", kInterpolation, InterpolateRule, kFloats, 0)
   LEAF("bilinear_interp", kInterpolation, InterpolateRule, kFloats, 0)
   LEAF("bicubic_interp", kInterpolation, InterpolateRule, kFloats, 0)
   LEAF("trilinear_interp", kInterpolation, InterpolateRule, kFloats, 0))

// ---- images/shuffles.cc

OP(kPixelShuffle, "pixel_shuffle", Shuffle, LowerPixelShuffle, KeepsNothing, 0, nullptr,
   LEAF("pixel_shuffle", kShuffle, ShuffleRule, kFloats, 0))
OP(kPixelUnshuffle, "pixel_unshuffle", Shuffle, LowerPixelUnshuffle, KeepsNothing, 0, nullptr,
   LEAF("pixel_unshuffle", kShuffle, ShuffleRule, kFloats, 0))
OP(kChannelShuffle, "channel_shuffle", Shuffle, LowerChannelShuffle, KeepsNothing, 0, nullptr,
   LEAF("channel_shuffle", kShuffle, ShuffleRule, kFloats, 0))
OP(kTemporalShift, "temporal_shift", TemporalShift, LowerTemporalShift, KeepsNothing, 0, nullptr,
   LEAF("temporal_shift", "Tensor x, int frames, float share, str format", TemporalShiftRule,
        kFloats, 0))

// ---- images/sampling.cc

OP(kGridSample, "grid_sample", GridSample, LowerGridSample, KeepsOperands,
   kApproximate | kComposite | kMayLose, nullptr,
   LEAF("grid_sample",
        "Tensor x|input, Tensor grid, str mode='bilinear', str padding|padding_mode='zeros', "
        "bool align_corners=True",
        GridSampleRule, kFloats, 0))
OP(kSampleNearest, "sample_nearest", GridSample, LowerSampleNearest, KeepsOperands,
   kDiscontinuous | kComposite, nullptr, )
OP(kAffineGrid, "affine_grid", AffineGrid, LowerAffineGrid, KeepsNothing, kApproximate | kComposite,
   nullptr,
   LEAF("affine_grid", "Tensor x, sizes shape, bool align_corners", AffineGridRule, kFloats, 0))
OP(kDeformableConv, "deformable_conv", Deformable, LowerDeformableConv, KeepsOperands,
   kReassociates | kHasWeights | kComposite, nullptr,
   LEAF("deformable_conv",
        "Tensor x, Tensor offsets, Tensor weight, Tensor? mask, ints strides, ints paddings, "
        "ints dilations, int offset_groups, int groups, int step",
        DeformableConvRule, kFloats, 0))

// ---- images/boxes.cc

OP(kRoiAlign, "roi_align", RoiAlign, LowerRoiAlign, SavesOfRoiAlign,
   kApproximate | kTakesIndices | kComposite | kMayLose, nullptr,
   LEAF("roi_align",
        "Tensor x, Data boxes, Data counts, int height, int width, float scale, int samples, "
        "bool aligned",
        RoiAlignRule, kFloats, 0))

LEAF("legacy_ops.multiclass_nms3",
     "Data boxes, Data scores, Data? counts, str name1, number value1, str name2, number value2, "
     "str name3, number value3, str name4, number value4, str name5, number value5, str name6, "
     "number value6, str name7, number value7",
     SuppressionRule, kFloats, 0)

// ---- images/patches.cc

OP(kUnfold, "unfold", Patches, LowerUnfold, KeepsNothing, 0, nullptr,
   LEAF("unfold", "Tensor x, ints kernel, ints strides, ints paddings, ints dilations", UnfoldRule,
        kFloats, 0))
OP(kFold, "fold", Patches, LowerFold, KeepsNothing, 0, nullptr,
   LEAF("fold", "Tensor x, ints shape, ints kernel, ints strides, ints paddings, ints dilations",
        FoldRule, kFloats, 0))

// ---- normalization/softmax.cc

OP(kSoftmax, "softmax", Axis, LowerSoftmax, KeepsResult, kApproximate | kPlainInPlace, nullptr,
   LEAF("softmax", "Tensor x, int axis", SoftmaxRule, kFloats, kInPlaceToo))
OP(kLogSoftmax, "log_softmax", Axis, LowerLogSoftmax, KeepsResult, kApproximate, nullptr,
   LEAF("log_softmax", "Tensor x, int axis", SoftmaxRule, kFloats, 0))
OP(kSoftmaxCrossEntropy, "softmax_cross_entropy", SoftmaxCrossEntropy, LowerSoftmaxCrossEntropy,
   SavesOfSoftmaxCrossEntropy, kTakesIndices, nullptr,
   LEAF("cross_entropy_with_softmax",
        "Tensor logits, Data label, bool soft_label, bool use_softmax, bool is_stable, "
        "int ignore_index, int axis",
        SoftmaxCrossEntropyRule, kFloats, 0))

// ---- normalization/norms.cc

OP(kLayerNorm, "layer_norm", LayerNorm, LowerLayerNorm, SavesOfLayerNorm, kReassociates, nullptr,
   LEAF("layer_norm", "Tensor x, Tensor? scale, Tensor? bias, float epsilon, int begin_axis",
        LayerNormRule, kFloats, 0))
OP(kGroupNorm, "group_norm", GroupNorm, LowerGroupNorm, SavesOfGroupNorm, kReassociates, nullptr,
   LEAF("group_norm",
        "Tensor x, Tensor? scale, Tensor? bias, float epsilon, int groups, str format",
        GroupNormRule, kFloats, 0))
OP(kInstanceNorm, "instance_norm", GroupNorm, LowerInstanceNorm, SavesOfInstanceNorm,
   kReassociates | kPairsGradients, nullptr,
   LEAF("instance_norm", "Tensor x, Tensor? scale, Tensor? bias, float epsilon", GroupNormRule,
        kFloats, 0))
OP(kBatchNorm, "batch_norm", BatchNorm, LowerBatchNorm, SavesOfBatchNorm,
   kReassociates | kPairsGradients, nullptr,
   LEAF("batch_norm",
        "Tensor x, Data mean, Data variance, Tensor? scale, Tensor? bias, bool is_test, "
        "float momentum, float epsilon, str format, bool use_global_stats, "
        "bool trainable_statistics",
        BatchNormRule, kFloats, 0))

// ---- normalization/spectral.cc

OP(kSpectralNorm, "spectral_norm", SpectralNorm, LowerSpectralNorm, KeepsOperands, kReassociates,
   nullptr,
   LEAF("spectral_norm", "Tensor x, Data u, Data v, int axis, int turns, float epsilon",
        SpectralNormRule, kFloats, 0))

// ---- losses/ctc.cc

OP(kCtc, "ctc_loss", Ctc, LowerCtc, SavesOfCtc,
   kApproximate | kTakesIndices | kComposite | kMayLose, nullptr,
   LEAF("warpctc", "Tensor x, Data labels, Data steps, Data lengths, int blank, bool norm_by_times",
        CtcRule, kFloats, 0))

// ---- losses/losses.cc

OP(kBinaryCrossEntropy, "bce_loss", None, LowerBinaryCrossEntropy, KeepsOperands, 0, nullptr,
   LEAF("bce_loss", "Tensor x, Data label", BinaryCrossEntropyRule, kFloats, 0))
OP(kLogLoss, "log_loss", Logit, LowerLogLoss, KeepsOperands, kApproximate, nullptr,
   LEAF("log_loss", "Tensor x, Data label, float epsilon", LogLossRule, Only(DType::kFloat32), 0))
OP(kSigmoidCrossEntropy, "sigmoid_cross_entropy_with_logits", SigmoidCrossEntropy,
   LowerSigmoidCrossEntropy, KeepsOperands, 0, nullptr,
   LEAF("sigmoid_cross_entropy_with_logits",
        "Tensor x, Data label, Data? weight, bool normalize, int ignore_index",
        SigmoidCrossEntropyRule, kFloats, 0))
OP(kHuber, "huber_loss", Huber, LowerHuber, CopiesAll, 0, nullptr,
   LEAF("huber_loss", "Tensor x, Tensor label, float delta", HuberRule, kFloats, 0))
OP(kDivergence, "kldiv_loss", Divergence, LowerDivergence, KeepsSecond, 0, nullptr,
   LEAF("kldiv_loss", "Tensor x, Data label, str reduction, bool log_target", DivergenceRule,
        kFloats, 0))
OP(kLikelihood, "nll_loss", Likelihood, LowerLikelihood, SavesOfLikelihood, kTakesIndices, nullptr,
   LEAF("nll_loss", "Tensor x, Data label, Data? weight, int ignore_index, str reduction",
        LikelihoodRule, kFloats, 0))
OP(kSmoothLabels, "label_smooth", SmoothLabels, LowerSmoothLabels, KeepsNothing, 0, nullptr,
   LEAF("label_smooth", "Tensor x, Data? prior, float epsilon", SmoothLabelsRule, kFloats, 0))

// ---- geometric/messages.cc

OP(kSendNodes, "send_u_recv", Aggregation, LowerSendNodes, SavesOfSendNodes, kTakesIndices, nullptr,
   LEAF("send_u_recv", "Tensor x, Data sources, Data targets, str aggregate, sizes rows",
        SendNodesRule, kNumbers, 0))
OP(kSendWithEdges, "send_ue_recv", AggregatedMessages, LowerSendWithEdges, SavesOfSendWithEdges,
   kTakesIndices, nullptr,
   LEAF("send_ue_recv",
        "Tensor x, Tensor y, Data sources, Data targets, str message, str aggregate, sizes rows",
        SendWithEdgesRule, kNumbers, 0))
OP(kSendToEdges, "send_uv", Messages, LowerSendToEdges, SavesOfSendToEdges, kTakesIndices, nullptr,
   LEAF("send_uv", "Tensor x, Tensor y, Data sources, Data targets, str message", SendToEdgesRule,
        kNumbers, 0))

// ---- geometric/segments.cc

OP(kPoolSegments, "segment_pool", Aggregation, LowerPoolSegments, SavesOfPoolSegments,
   kTakesIndices, nullptr,
   LEAF(helpers::leaves::kPoolSegments, "Tensor x, Data indices, str aggregate, size count",
        PoolSegmentsRule, kNumbers, 0))

// ---- optimizers/descent.cc

OP(kSgd, "sgd", None, LowerSgd, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("sgd_", kSgdCall, SgdRule, kFloats | Only(DType::kBfloat16), 0)
   LEAF("sgd_", kSgdCall, SgdRule, kFloats, kSparse))
OP(kMomentum, "momentum", Momentum, LowerMomentum, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("momentum_", kMomentumCall, MomentumRule, kFloats, 0)
   LEAF("momentum_", kMomentumCall, MomentumRule, kFloats, kSparse)
   LEAF("merged_momentum_",
        "Tensors param, Tensors grad, Tensors velocity, Tensors rate, Tensors? master, "
        "number momentum, bool nesterov, any method, any decay, bool multi_precision, "
        "number rescale",
        MomentumRule, kFloats, 0))
OP(kAsgd, "asgd", None, LowerAsgd, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("asgd_",
        "Data param, Data grad, Data rate, Data total, Data previous, Data count, Data? master, "
        "bool multi_precision",
        AsgdRule, kFloats, 0))
OP(kRprop, "rprop", None, LowerRprop, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("rprop_",
        "Data param, Data grad, Data previous, Data rate, Data? master, Data range, Data factors, "
        "bool multi_precision",
        RpropRule, kFloats | Only(DType::kBfloat16), 0))

// ---- optimizers/adaptive.cc

OP(kAdagrad, "adagrad", None, LowerAdagrad, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("adagrad_", kAdagradCall, AdagradRule, kFloats, 0)
   LEAF("adagrad_", kAdagradCall, AdagradRule, kFloats, kSparse))
OP(kAdadelta, "adadelta", None, LowerAdadelta, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("adadelta_",
        "Data param, Data grad, Data squares, Data step_squares, Data rate, Data? master, "
        "number rho, number epsilon, bool multi_precision",
        AdadeltaRule, kFloats, 0))
OP(kRmsprop, "rmsprop", None, LowerRmsprop, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("rmsprop_", kRmspropCall, RmspropRule, kFloats, 0)
   LEAF("rmsprop_", kRmspropCall, RmspropRule, kFloats, kSparse))

// ---- optimizers/adam.cc

OP(kAdam, "adam", Adam, LowerAdam, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("adam_", kAdamCall, AdamRule, kFloats, 0)
   LEAF("adam_", kAdamCall, AdamRule, kFloats, kSparse)
   LEAF("adamw_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data? peak, Data power1, "
        "Data power2, Data? master, Data? skip, number beta1, number beta2, number epsilon, "
        "number rate_ratio, number decay, bool with_decay, bool lazy, int rows, "
        "bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, 0)
   LEAF("merged_adam_",
        "Tensors param, Tensors grad, Tensors rate, Tensors mean, Tensors squares, Tensors? peak, "
        "Tensors power1, Tensors power2, Tensors? master, number beta1, number beta2, "
        "number epsilon, bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, 0))
OP(kAdamax, "adamax", None, LowerAdamax, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("adamax_",
        "Data param, Data grad, Data rate, Data mean, Data peak, Data power1, Data? master, "
        "number beta1, number beta2, number epsilon, bool multi_precision",
        AdamaxRule, kFloats, 0))
OP(kNadam, "nadam", None, LowerNadam, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("nadam_",
        "Data param, Data grad, Data rate, Data decay_power, Data power2, Data product, Data mean, "
        "Data squares, Data? master, number beta1, number beta2, number epsilon, number decay, "
        "bool multi_precision",
        NadamRule, kFloats, 0))
OP(kRadam, "radam", None, LowerRadam, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("radam_",
        "Data param, Data grad, Data rate, Data power1, Data power2, Data rho, Data mean, "
        "Data squares, Data? master, number beta1, number beta2, number epsilon, "
        "bool multi_precision",
        RadamRule, kFloats, 0))
OP(kLamb, "lamb", Lamb, LowerLamb, KeepsNothing, kEagerOnly | kOptimizes, nullptr,
   LEAF("lamb_", kLambCall, LambRule, kFloats, 0)
   LEAF("lamb_", kLambCall, LambRule, kFloats, kSparse))

// ---- optimizers/clipping.cc

OP(kSquaredNorm, "squared_l2_norm", None, LowerSquaredNorm, KeepsFirst, 0, nullptr,
   LEAF("squared_l2_norm", "Tensor x", SquaredNormRule, kFloats, 0))
OP(kClipByNorm, "clip_by_norm", None, LowerClipByNorm, KeepsNothing, 0, nullptr,
   LEAF("clip_by_norm", "Data x, float max_norm", ClipByNormRule, Only(DType::kFloat32), 0))

// ---- optimizers/sparse.cc

LEAF("multiply", "Data x, Data y", SparseProductRule, kFloats, kSparse)
LEAF("add_n", "Tensors x", SparseSumRule, kFloats, kSparse)
LEAF("Tensor._get_tensor_from_selected_rows", "Data x", SparseValuesRule, kEvery, kSparse)

// ---- optimizers/accuracy.cc

OP(kAccuracy, "accuracy", None, LowerAccuracy, KeepsNothing, kTakesIndices, nullptr,
   LEAF("accuracy", "Data x, Data indices, Data label", AccuracyRule, kFloats, 0))

// ---- state/gradients.cc

OP(kBackward, "backward", Backward, LowerBackward, KeepsNothing, kMovesGradients | kReassociates,
   nullptr,
   LEAF(helpers::leaves::kBackward,
        "Data root, Data? seed, bool retains_graph, any leaves, any totals", BackwardRule, kEvery,
        kEmptyToo))
OP(kClearGradient, "clear_gradient", ClearGradient, LowerClearGradient, KeepsNothing,
   kMovesGradients, nullptr,
   LEAF(helpers::leaves::kClearGradient, "Data x, Data gradient, bool sets_to_zero",
        ClearGradientRule, kEvery, kEmptyToo))
LEAF(helpers::leaves::kClearGradient, "Data x, Data gradient, bool sets_to_zero",
     ClearSparseGradientRule, kEvery, kSparse)

// ---- state/derivatives.cc

OP(kGrad, "grad", Grad, LowerGrad, KeepsNothing, kReassociates | kComposite, nullptr,
   LEAF(helpers::leaves::kGradients,
        "any roots, any seeds, any targets, any stops, bool retains_graph, bool creates_graph",
        GradRule, kEvery, 0))

// ---- state/modes.cc

OP(kSetGradEnabled, "set_grad_enabled", Switch, LowerSetGradEnabled, KeepsNothing, 0, nullptr,
   LEAF("core._set_has_grad", "bool value", SetGradEnabledRule, kEvery, 0))
OP(kSetStopGradient, "set_stop_gradient", Switch, LowerSetStopGradient, CopiesAll, 0, nullptr,
   LEAF("setattr", "Data x, str name, bool value", SetAttributeRule, kEvery, kEmptyToo))
LEAF(sir::kSetAmp, "any state", SetAmpRule, kEvery, 0)

// ---- state/writes.cc

OP(kFill, "fill", None, LowerFill, CopiesAll, kOverwrites, FoldFill,
   LEAF("fill_", "Tensor x, number value", FillRule, kPlain, 0))
OP(kReplace, "replace", None, LowerReplace, KeepsNothing, kEagerOnly, nullptr,
   LEAF("full_", "Data x, sizes shape, number value, dtype dtype, place place", OverwriteRule,
        kPlain, 0)
   LEAF("assign_value_", "Data x, sizes shape, dtype dtype, any values, place place", OverwriteRule,
        kPlain, 0)
   LEAF("Tensor.copy_", "Data x, Data source, bool blocking=True", CopyFromRule, kEvery, 0)
   LEAF("Tensor.set_tensor", "Data x, Data source", SetTensorRule, kEvery, 0)
   LEAF("assign_out_", "Data source, Data x", AssignOutRule, kPlain, 0))
LEAF("uniform_inplace_",
     "Tensor x, float min, float max, int seed, int count, int step, float value", RedrawRule,
     kFloats, 0)
LEAF("gaussian_inplace_", "Tensor x, float mean, float std, int seed", RedrawRule, kFloats, 0)
