"""Calls at the edges of each op's attributes and values, valid and not. calls.py has the names."""

from tests.sir.oracle import spell

BOOLS = "True;False"
FORMATS = "'NCHW';'NHWC'"
# Paddle takes whole vectors of eight in one way, and the rest in another.
FAR = "e(16);e(16)[:7];e(16)[7:14];e(16)[14:]"
KINKS = "v([-7, -3, -1, -0.5, 0, 0.5, 1, 2, 3, 6, 7, -2.5, 25, -25, 0.25, -0.25, -3, 0, 3])"
INTS = "v([[3, -4, 0], [7, 7, -1]])"
STATISTICS = "t(2, grad=False) * 1, p(2, grad=False) * 1"
# Node 3 sends nothing, node 1 gets nothing, and one edge comes twice.
EDGES = "v([0, 2, 2, 1, 0, 4]), v([2, 0, 0, 4, 4, 3])"
SEGMENTS = "v([1, 1, 1, 3, 4, 4])"
AGGREGATES = "'sum';'mean';'max';'min'"
TIES = "v([[1., 2], [1, 0], [1, 2], [-3, 0], [0, 2], [0, 2]])"
GAPS = "v([[nan, 1, 1, -inf], [2, nan, 2, -inf], [0, 0, nan, nan]] * 2)"
RECURRENCE = (
    "C.rnn({x}, [t(1, 2, 2)] * {states}, [t({gates}, 2), t({gates}, 2), t({gates}), t({gates})], "
    "{lengths}, C.empty([0], paddle.uint8, cpu), 0., False, 2, 2, 1, '{mode}', 0, False)[0]"
)


def frozen(*sources):
    """Each call, with every choice of which tensors that are marked with @ need a gradient."""
    return [
        call
        for source in sources
        for call in spell(source.replace("@", "{}"), *[";, grad=False"] * source.count("@"))
    ]


FAMILIES = {
    "far values": [
        *spell(
            "paddle.{}({})",
            "abs;sign;sqrt;rsqrt;reciprocal;square;exp;expm1;log;log2;log10;log1p;tanh;erf;round",
            FAR,
        ),
        *spell(
            "F.{}({})",
            "relu6;leaky_relu;elu;celu;selu;sigmoid;log_sigmoid;silu;swish;gelu;mish;softplus;"
            "hardswish;hardsigmoid;softsign;hardshrink;softshrink;tanhshrink",
            FAR,
        ),
        *spell("C.swiglu({0}, paddle.full_like({0}, 2))", FAR),
        *spell(
            "{} ** {}",
            FAR,
            "0;1;2;3;-1;-2;-3;0.5;-0.5;1.5;0.3;2 + 1e-9;S(1 / 3);9;inf;-inf;nan;v(3.)",
        ),
        *spell("{} ** {}", "0;1;-2;inf", FAR),
        *spell("{}.astype('{}') ** {}", INTS, "int32;int64", "0;1;8;9;40;0.5"),
        *spell("{}(v([3e38, -3e38, 1e-40, 1] * 2))", "paddle.square;F.silu;F.gelu;F.hardswish"),
        *spell("paddle.{}(t(16)) * e(16, grad=False)", "floor;ceil;round;sign;trunc"),
        # The logarithm shows how small the exponential got.
        "(e(16) - 100).exp().log().detach()",
    ],
    "attributes": [
        *spell("C.leaky_relu({}, {})", KINKS, "0.;1.;-1.;2.;1e-60;1 - 1e-12"),
        *spell("C.{}({}, {})", "elu;celu;mish;hardshrink;softshrink", KINKS, "0.;-1.;3.;inf;nan"),
        *spell("C.{}({}, {}, {})", "selu;softplus;hardsigmoid", KINKS, "0.;-1.;2.", "0.;-1.;2."),
        *spell("C.hardtanh({}, {})", KINKS, "0, 0;1, -1;-inf, inf;nan, 1"),
        *spell("C.clip({}, {})", f"{KINKS};e(16);{INTS}", "0, 0;-inf, inf;0.3, 0.5;nan, 1;True, 3"),
        *spell("C.scale({}, {}, {}, {})", f"{KINKS};{INTS}", "0;-1.0;inf;2**33", "0;2", BOOLS),
        *spell("C.{}(t(2, 3, 4), {})", "tril;triu", "0;-1;4;-3;2**31 - 1;-2**31"),
        *spell(
            "C.dropout({}, None, {}, {}, {}, 0, False)",
            "e(19);e(2, 8)",
            "0.;1.;1e-9",
            BOOLS,
            "'upscale_in_train';'downgrade_in_infer'",
        ),
        *spell("C.prelu(t(2, 3, 3), t(3), {}, 'channel')", f"{FORMATS};'NLC'"),
    ],
    "numbers": [
        *spell(
            "{} {} {}",
            f"e(16);{INTS};{INTS}.astype('int32')",
            "+;*;/;==;<",
            "-0.0;inf;1e300;1e-60;True;2**31 - 1;2**24 + 1;S(0.1)",
        ),
        "1 / (e(16) * 0)",
        *spell("{} {} {}", INTS, "//;%", "1;-3;2**31 - 1;True;2.5"),
        *spell(
            "v({}, grad=False).astype('{}')",
            "[3e9, -3e9, 1e19, -1e19, 2.9, -2.9, 1e-40, nan, inf];[2**31, 2**53 + 1, -2**63]",
            "int32;int64;bool;float32",
        ),
        *spell(
            "{}.astype('{}') * 1",
            spell(
                "paddle.full([3], {}, '{}')",
                "-2.9;0.57 * 100;1e-60;2**24 + 1;2**53 + 1;3e9;nan",
                "float32;int64",
            ),
            "int32;int64;bool",
        ),
        *spell(
            "L.tensor_of([{}, 1], paddle.{}, cpu, True) * 1",
            "0.57 * 100;1e-60;2**24 + 1;2**53 + 1;2**31",
            "float32;int32;int64;bool",
        ),
        *spell("paddle.arange({}) * 1", "0, 1, 0.1;5, 0, -2;0, 3000, 0.7;0.5, 4.5, 1"),
        *spell("{}.masked_fill(t(2, 3) > 0, {})", f"{INTS};t(2, 3)", "2.9;2**24 + 1"),
        *spell("v([1e-16, 1e-15, 2e-15, 1e-9, inf, nan]) {} v([0, 0, 0, 0, inf, nan])", "==;!=;<="),
    ],
    "reductions": [
        *spell(
            "paddle.{}({}, {})",
            "sum;mean;max;min;amin;prod;logsumexp",
            "t(2, 1, 3);t();v([[1., 1, 0], [0, -0., 1]]);e(4, 4)",
            "None;-1;[];[0, -1]",
        ),
        *spell("paddle.{}({}, {})", "any;all;argmax;argmin", f"{INTS};e(4, 4)", "None;0"),
        *spell("paddle.sum({}, 1, '{}')", f"t(2, 3) * 9;{INTS};({INTS} > 0)", "float32;int32;bool"),
        *spell("paddle.cumsum({}, {})", "t(2, 1, 3);e(4, 4);t()", "None;0;-1"),
        *spell(
            "C.p_norm({}, {}, -1, {}, False, False)",
            "v([[0., 0], [1, 0]]);e(4, 4)",
            "1.;2.",
            "1e-12;0.;0.5",
        ),
        *spell("F.{}({}, {})", "softmax;log_softmax", "t(2, 1);e(4, 4);e(2, 8);e(3, 9)", "0;-1"),
    ],
    "short rows": spell(
        "{}({}, -1)",
        "paddle.sum;paddle.max;F.softmax;F.log_softmax;paddle.logsumexp",
        "t(19, 2);e(16, 3);t(2, 9, 4);t(9, 2, 4).transpose([1, 0, 2]);t(19, 6)[:, ::2]",
    ),
    "shapes": [
        *spell("paddle.flip(t(2, 1, 3), {}) * 2", "[];[0, 0];[0, -3];1;[-1, 0];3"),
        *spell(
            "paddle.roll(t(2, 1, 3), {}) * 2", "0;6;-7;[1, 1], [2, 2];[1, -1], [0, -1];2**40, 2"
        ),
        *spell("C.tile({}, {}) * 2", "t(2, 3);t()", "[];[1];[2, 1, 1];[1] * 8"),
        *spell("C.expand({}, {}) * 2", "t(2, 1);t()", "[];[2, -1];[-1, 3];[1] * 7 + [2, 3]"),
        *spell("paddle.{}([t(2, 1)] * {}, {}) * 2", "concat;stack", "1;2", "0;-1;-3"),
        *spell("C.{}(t(1, 2, 1), {}) * 2", "squeeze;unsqueeze", "[];[0, 0];[-1, 2];[3];[-4]"),
        *spell("t(5, 3)[{}:{}:{}] * 2", "None;-9;4", "None;-9;9", "-1;7;-7;2**40"),
        *spell(
            "F.pad(t(1, 2, 2, 3), {}, {}, 0.57)",
            "[0, 0, 0, 0];[2, 2, 1, 1];[7, 8, 5, 0]",
            "'constant';'reflect';'replicate';'circular'",
        ),
        *spell("C.pad({}, [1, 0, 0, 2], {})", f"t(2, 3);{INTS}", "2.9;2**24 + 1"),
        *spell("C.{}(t(1, 4, 4, 4), {}, {})", "pixel_shuffle;channel_shuffle", "1;2", FORMATS),
        *spell("paddle.{}({}, -1, {})", "sort;argsort", f"e(4, 4);{INTS};t(1, 1)", BOOLS),
    ],
    "lookups": [
        *spell("C.{}(t(3, 3, 2), v({}), {}) * 2", "gather;index_select", "[1, 1, 0];1", "0;1;-1"),
        *spell("C.gather(t(3, 3, 3), v({}), {}) * 2", "[-1, -3, 1];-1", "0;1;-1"),
        "C.index_select(t(3, 3, grad=False), v([-1, -3]), 1) * 2",
        *spell("C.embedding(v([0, 2, 2, 1]), e(3, 5), {}, False)", "-1;0;2;3;-2"),
        *spell("C.take_along_axis(t(3, 3), v({}), {})", "[[0, 0, 2]];[[-1], [-3]]", "0;1"),
        *spell("C.gather_nd(t(3, 2), v({}))", "[[-1, -2]];[[-3], [0]];[2, 1];[1]"),
        *spell("t(3, 4, 2)[{}] * 2", "v([-1, 0]);v([-1]), :, v([-2]);v(-1);..., v([[0], [-1]])"),
        *spell("C.scatter(e(3, 2), v({}), t(3, 2), {})", "[0, 0, 0];[-3, -3, 1]", BOOLS),
        *spell(
            "C.put_along_axis(t(2, 3), v([[0, 0], [2, 1]]), t(2, 2), 1, {}, {})",
            "'assign';'add'",
            BOOLS,
        ),
    ],
    "losses": [
        *spell("C.huber_loss({0}, {0} * 0, {1})", KINKS, "0.;-1.;3.;inf"),
        *spell("C.label_smooth({}, None, {})", "t(2, 3);t(1)", "0.;1.;-1."),
        *spell(
            "C.sigmoid_cross_entropy_with_logits(e(16), v([0, 1, -1, 0.5] * 4), None, False, {})",
            "-100;0;1;-1",
        ),
        "C.bce_loss(v([0, 1, 0, 1, 0.5, 1e-30, 1e-44]), v([0, 1, 1, 0, 0.5, 1, 1]))",
        *spell(
            "C.nll_loss(t(3, 3), v({}), {}, {}, {})[0]",
            "[0, 2, 2];[2, 2, 2]",
            "None;v([0., 1, 0])",
            "2;-100",
            "'none';'mean'",
        ),
        *spell(
            "C.cross_entropy_with_softmax({}, {}, True, True, {}, 1)[1]",
            "t(2, 2);v([[0, -100.], [-inf, 1]])",
            "v([[1], [0]]), False;p(2, 2), True",
            "0;-100",
        ),
    ],
    "norms": [
        *spell(
            "C.layer_norm({}, {}, {}, 1)",
            "t(2, 3);v([[1., 1, 1], [0, 0, 0]])",
            "None, None;None, t(3);v([0., 1, 0]), t(3)",
            "1e-5;0.",
        ),
        *spell(
            "C.group_norm(t(2, 4, 3, 4), {}, 1e-3, {}, {})",
            "p(4), None;None, t(4);v([0., 1, 0, 2]), t(4)",
            "1;4",
            FORMATS,
        ),
        *spell("C.instance_norm(t(2, 2, {}), {}, 1e-3)", "5;1", "None, None;t(2), None;None, t(2)"),
        *spell(
            "C.batch_norm(t(3, 2, 2), {}, {}, {}, 0.9, 1e-3, 'NCHW', {})[0]",
            STATISTICS,
            "None, None;None, t(2);v([0., 1]), t(2)",
            BOOLS,
            "False, False;True, False;False, True",
        ),
    ],
    "frozen operands": frozen(
        *spell("paddle.{}(p(2, 3@), p(3@))", "divide;pow;maximum;fmin"),
        "C.layer_norm(t(2, 3@), t(3@), t(3@), 1e-5, 1)",
        "C.group_norm(t(2, 4, 3@), p(4@), t(4@), 1e-5, 2, 'NCHW')",
        "C.instance_norm(t(2, 4, 3), t(4@), t(4@), 1e-5)",
        *spell(
            "C.batch_norm(t(3, 2, 2@), {}, t(2@), t(2@), {}, 0.9, 1e-3, 'NCHW', False, False)[0]",
            STATISTICS,
            BOOLS,
        ),
        "t(2, 3@).masked_fill(t(2, 3) > 0, t(1@)[0])",
        "paddle.addmm(t(2, 2@), t(2, 3@), t(3, 2@), 0.5, 2.)",
        "C.huber_loss(t(5@), t(5@), 1.)",
        "C.kldiv_loss(t(5@), p(5@), 'none', False)",
        "C.scatter(t(3, 2@), v([0, 0]), t(2, 2@), True)",
        "C.put_along_axis(t(2, 3@), v([[0, 0], [2, 1]]), t(2, 2@), 1, 'assign', True)",
    ),
    "derivatives": spell(
        "L.gradients([(x := t(2, 3)).tanh() * x], [{}], [x, t(2)], [], True, {})[0] * 2",
        "None;t(2, 3)",
        BOOLS,
    ),
    "lerp": [
        *frozen("paddle.lerp(t(2, 3@), t(3@), t(2, 1@))", "(t(2, 3@) * 2).lerp_(t(3@), t(2, 1@))"),
        *spell("C.lerp(t({}), t({}), t({}))", ";3;2, 1", ";1, 3;2", ";3;4, 1, 1"),
        "C.lerp(e(16, 1, 1), e(16, 1), e(16))",
        *spell("C.lerp({})", "e(16), t(16), p(16);t(16), e(16), p(16);t(16), t(16), e(16)"),
        *spell("paddle.lerp(e(16), t(16), {})", "0.;1.;-2.5;inf;nan"),
        "C.lerp(t(9), t(9), v([1 - 2**-22])) * 2**22",
        *spell("(t({}) * 2).lerp_(t(), 0.25)", ";3"),
        "C.lerp_(t(3) * 2, t(2, 3), t(3))",
        *spell("C.lerp(t(3, 2).T, t(2, 6)[:, ::2], {})", "t(3, 2).T;t(2, 6)[:, ::2];t(3, 3)[1:]"),
        *spell("C.lerp(x := t(3), {})", "x, t(3);t(3), x;x, x"),
        *spell("C.lerp({}, {}, {})", *["t(3);t(3).astype('float64')"] * 3),
        *spell("C.lerp({0}, {0}, {0})", f"{INTS};t(0, 2);t(1, 1, 1, 1, 1, 1, 2)"),
    ],
    "sinh": [
        *spell("paddle.sinh({})", f"{FAR};{INTS};t();t(3, grad=False);t(3, 2).T;t(6)[::2]"),
        *spell("paddle.sinh(v([1, -1.]) * {})", "1e-40;1e-4;0.999;88.8;89.41;89.42;3e38"),
        *spell("paddle.sinh({}).reciprocal().detach()", "v([0., -0.]);v([1e-30, -1e-6])"),
        *frozen("(t(3@) * 2).sinh_()"),
    ],
    "atan": [
        *spell("paddle.atan({})", f"{FAR};{INTS};t();t(3, grad=False);t(3, 2).T;t(6)[::2]"),
        *spell("paddle.atan(v([1, -1.]) * {})", "1e-40;0.999;1.001;1e19;2e19;3e38"),
        *spell("paddle.atan({}).reciprocal().detach()", "v([0., -0.]);v([1e-30, -1e-6])"),
        *frozen("(t(3@) * 2).atan_()"),
    ],
    "trigonometry": [
        *spell(
            "paddle.{}({})",
            "tan;asin;acos;cosh;asinh;acosh;atanh",
            f"{FAR};p(19);p(19) * -1e-3;p(19) + 1;t(3, 2).T;{INTS}",
        ),
        *spell("C.{}_(p(3) * 1)", "tan;asin;acos;cosh;asinh;acosh;atanh"),
        *spell("paddle.{}(v([1, -1.]) * {})", "cosh;asinh;acosh", "1e-30;89.4;1e19;3e38"),
        *spell("C.atan2({})", "e(16, 1).tile([1, 16]), e(1, 16).tile([16, 1]);t(2, 3), t(3)"),
        *frozen("C.atan2(t(19@), t(19@))"),
        *spell(
            "C.{}({})",
            "heaviside;copysign",
            f"e(16, 1), e(1, 16);e(16), t();t(), e(16);e(3), t(2, 3);{KINKS}, t(1);"
            "t(3, 2).T, t(3);v([[0., 1], [0, -1]]).T, t(2)",
        ),
        *frozen("C.heaviside(t(19@).round(), t(19@))", "C.copysign(t(19@), t(19@))"),
        *spell("C.trunc({})", f"{FAR};{KINKS};t(19) * 1e7"),
        *spell("C.logit({}, {})", f"p(19);{KINKS};e(16)", "0.;1e-6;0.3"),
    ],
    "special functions": [
        *spell("paddle.{}({})", "lgamma;digamma", f"e(16);{KINKS};t(40) * 9;p(19) * 1e-9"),
        *spell("paddle.digamma({}.detach())", f"e(16);{KINKS};(t(40) * 9)"),
        *spell("paddle.stanh({}, 0.4, 3.)", "e(16);t(19)"),
        *spell("paddle.{}(v([1.4616, 1.9999, 1e30, -2.457, 6.99]))", "lgamma;digamma"),
        *spell(
            "paddle.{}({})",
            "i0;i0e;i1;i1e;gammaln",
            "e(16);t(40) * 9;t(3, 2).T;v([9.999, 10, -10.001, 88, -89, 1e-9, -0., float('inf')])",
        ),
        *spell("paddle.erfinv({})", f"e(16);{KINKS};t(40).sign() * p(40);t(3, 2).T"),
        "paddle.erfinv(v([0.99, -0.9908, 0.9909, 0.9999, -0.999999, 0.9999999, 1e-30, 1e-4]))",
    ],
    "shifts": spell(
        "paddle.bitwise_{}_shift({}, {})",
        "left;right",
        ";".join(
            f"v({values}).astype('{dtype}'), v({shifts}).astype('{dtype}')"
            for dtype in ("int32", "int64")
            for values, shifts in [
                ([[-5], [5], [2**31 - 1], [-(2**31)]], [-1, 0, 1, 7, 31, 32, 33, 63, 64, 70]),
                ([-3], [[1, 2], [30, 62]]),
                ([7, -7, 0], 2),
            ]
        ),
        "True;False",
    ),
    "ctc": [
        *spell(
            "C.warpctc(t(6, 2, 4) * {}, v({}).astype('int32'), v({}), v({}), {})",
            "1;2",
            "[[1, 2, 1], [2, 2, 2]]",
            "[6, 5];[1, 4]",
            "[3, 3];[0, 2]",
            "0, False;3, True",
        ),
        "C.warpctc(e(3, 1, 4), v([[1, 1, 1]]).astype('int32'), v([3]), v([3]), 0, False)",
    ],
    "integers": [
        *spell(
            "{0}.astype('{1}') {2} v([3, -2, 7]).astype('{1}')", INTS, "int32;int64", "//;%;&;|;^"
        ),
        *spell("~{}.astype('{}')", INTS, "int32;int64"),
        *spell("{}.clip({})", INTS, "-1, 3;0;None, 0;v(-1), v(2)"),
        *spell("e(16).clip({})", "v(-1., grad=False), v(2., grad=False);S(0.5)"),
        *spell(
            "C.clip({}, {}, {})", f"{KINKS};t()", "-p(1);0;v(nan)", "p();p(1, grad=False);-p(1) - 9"
        ),
    ],
    "made": [
        *spell("paddle.eye({}, dtype='{}') * 2", "3;2, 5;4, 1", "float32;int64"),
        *spell("paddle.linspace({}) * 2", "0, 1, 7;3, -2.5, 4;2, 9, 1;0, 9, 4, 'int32'"),
        *spell("C.full_with_tensor(v({}, grad=False), [2, 3], f32) * 2", "2.5;[7];[True]"),
        "C.assign_value_(C.full([2], 0., f32, cpu), [2], f32, [1.5, -2.], cpu) * t(2)",
        *spell(
            "C.set_value_(t(4, 3) * 2, {}, [], [], [1], [7.])",
            "[1], [9], [2], [0];[-1], [3], [1], [1]",
        ),
        "C.set_value_with_tensor_(t(4, 3) * 2, t(3), [1], [2], [1], [0], [0], [])",
        "C.expand_as(t(3), t(2, 3), [2, 3]) * 2",
        "paddle.multiply(*paddle.broadcast_tensors([t(3), t(2, 1)]))",
        "C.gather(t(3, 2), v([[2], [0], [2]]), 0) * 2",
    ],
    "quotients": [
        *spell(
            "{} {} {}",
            f"e(16);{KINKS};t(19) * 1e4;v([1.7e9, -3e38, 1e-42, 2.0**24] * 3, grad=False)",
            "%;//",
            "2;-3;0.1;0.;inf;-inf;nan;v(0.7);v([-0.5]);S(2.5)",
        ),
        *spell("{0} {1} {0}.flip(0)", f"e(16);{KINKS}", "%;//"),
        *spell("{} {} t(3, 5)", "7;-2.5;t(5);t(2, 1, 1);v([3, -4, 0, 1, 9])", "%;//"),
        *frozen("t(4, 3@) * 5 % p(3@)", "(t(4, 3@) * 5).remainder_(p(3@))"),
        *spell("C.add_n([{}])", ["t(grad=False), t(1, grad=False)", "v([2]), v(3), v([4]), v(5)"]),
    ],
    "writes at indices": [
        *spell(
            "{}(t(4, 3) * 1, [{}], {}, {})",
            "C.index_put;C.index_put_",
            "v([2, -1, 2]);v([[0], [3]]), v([1, 1, -3]);v([1, 1, 0], grad=False).cast('int32')",
            "t(3);t(1);t();t(3, grad=False)",
            BOOLS,
        ),
        *spell("paddle.index_fill(t(3, 4), v([2, 0]), {}, 1.5)", "0;1"),
    ],
    "assignments": [
        *spell(
            "assigned({}, at[{}], {})",
            "t(4, 3, 2) * 1;t(4, 3, 2, grad=False) * 1",
            "v([2, -1, 2]);v([3, 0, 0]), v([1, 1, 1]);:, v([0, 2, 0]);..., v([1, 0]);"
            "v([[0], [3]]), v([1, 1, -3]);:, v([[1], [1]]), v([0, 1]);v([1, 2]), :, v([0, 1])",
            "2.5;t();t(2);t(3, 2);t(2, grad=False);v([3, 4])",
        ),
        *spell(
            "assigned({} * 1, at[v([1, 0, 1])], {})",
            f"{INTS};({INTS} > 0)",
            "7;True;2.7;v([1, 0, 9])",
        ),
        "assigned(x := t(3, 2, grad=False) * 1, at[v([1, 2, 0])], x)",
    ],
    "new axes": [
        *spell("t(3, 2, 4, 2)[{}, {}, {}, {}] * 2", *["None;1;1:"] * 4),
        *spell("assigned(t(3, 2, 2) * 1, at[{}, {}, {}, None], t(2))", *["None;1:"] * 3),
    ],
    "lengths and distances": [
        *spell("paddle.cross(t({0}), t({0}){1})", "3;3, 3;2, 3, 4", ";, 0;, -1;, 1"),
        "paddle.cross(t(5, 3), t(3, 5).T)",  # Paddle's backward crashes if just one is frozen.
        *frozen("paddle.mv(t(4, 19@), t(19@))"),
        *spell("paddle.cross({0}, {0}.flip(0))", f"{INTS};e(5, 3)"),
        *spell("paddle.mv(t({}), t({}))", "1, 3;3, 3;3", "3;1;3, 1"),
        *frozen("paddle.dist(t(4, 3@), t(3@))", "paddle.dist(t(4, 1@), t(4, 3@), 1)"),
        *spell("paddle.dist({}, {})", "e(16), t(16);v([1., 2]), v([1., 2]);t(), t(2)", "0;1;2;3"),
        *spell(
            "C.frobenius_norm({}, {}, {}, False)", "t(2, 3, 4);e(4, 4) * 0", "[];[0, 1];[-1]", BOOLS
        ),
        *spell(
            "F.log_loss({}, p(9, 1), {})", "p(9, 1);e(9, 1);v([[0.], [1]] * 4 + [[0]])", "0.;1e-4"
        ),
        *spell("F.sequence_mask({}, 4, '{}')", f"{INTS};v(2);v([1.5, nan])", "bool;int64;float32"),
        *spell(
            "F.temporal_shift(t({}), {}, {}, data_format={})",
            "6, 8, 2, 5;6, 3, 1, 1",
            "1;2;3",
            "0.125;0.3",
            FORMATS,
        ),
        *spell("paddle.conj({})", f"t(3);{INTS}"),
    ],
    "diagonals": [
        *spell("C.diag(t({}), {}, {}) * 2", "3;1;3, 4;4, 2;1, 1", "0;1;-2", "0.;2.5"),
        *spell("C.{}(t(3, 2, 4), {}, {}) * 2", "diagonal;trace", "0;1;-1;5", "0, 1;2, 0;-1, -2"),
        *spell("F.diag_embed(t(2, 3{}), {}) * 2", ";, grad=False", "0;-1, 0, 2;2, -1, 0"),
        *spell("paddle.{}({}) * 2", "diag;diagonal;trace;diagflat", INTS),
    ],
    "vectors": [
        *frozen("paddle.dot(t(19@), t(19@))", "paddle.kron(t(2, 3@), t(3, 2@))"),
        *spell("paddle.{}({})", "dot;kron", f"t(2, 3), t(2, 3);{INTS}, {INTS};t(3), t(2, 3)"),
        *spell(
            "paddle.cumprod({}, {})", f"t(3, 4);v([[2., 0, 3], [0, 0, 1]]);{INTS};t(1, 1)", "0;-1"
        ),
        *spell("C.cumprod(t(2, 4), 1, {}, {})", BOOLS, BOOLS),
        *spell(
            "paddle.searchsorted({}, {}, {})",
            "v([-3., 0, 0, 1, 30]), e(2, 8);v([[1, 3, 3], [0, 2, 9]]), v([[3, 0], [2, 10]])",
            BOOLS,
            BOOLS,
        ),
        *spell(
            "C.spectral_norm(t(3, 4, 2), {}, {}, 1e-12)",
            "t(3, grad=False), t(8, grad=False), 0;t(4, grad=False), t(6, grad=False), 1",
            "0;1;3",
        ),
    ],
    "maxima": [
        *spell(
            "(y := F.max_pool2d({}, {}, return_mask=True, ceil_mode={}))[0], y[1].detach()",
            "t(1, 2, 5, 4);t(1, 1, 5, 4).round();e(1, 1, 5, 4)",
            "2;3, 2, 1;[5, 4]",
            BOOLS,
        ),
        *spell(
            "(y := F.adaptive_max_pool2d({}, {}, True))[0], y[1].detach()",
            "t(2, 2, 6, 4);t(2, 9, 6, 4).round()",
            "2;[4, 3];7;1",
        ),
        *spell(
            "F.max_unpool2d(*F.max_pool2d(t(1, 2, 6, 4), {0}, return_mask=True), {0}) * 2",
            "2;3, 1;2, 2, 1",
        ),
        *spell(
            "(y := F.max_pool3d({}, {}, return_mask=True, ceil_mode={}))[0], y[1].detach()",
            "t(2, 2, 3, 5, 4);t(1, 5, 3, 5, 4).round();e(1, 4, 3, 5, 4)",
            "2;3, 2, 1;[1, 3, 2], [2, 1, 1]",
            BOOLS,
        ),
        *spell(
            "(y := F.adaptive_max_pool3d(t(2, 2, 3, 6, 4).round(), {}, True))[0], y[1].detach()",
            "2;[2, 4, 3];5;1",
        ),
        *spell(
            "F.max_unpool3d(*F.max_pool3d(t(1, 2, 4, 6, 4), {0}, return_mask=True), {0}) * 2",
            "2;3, 1;2, 2, 1",
        ),
    ],
    "patches": [
        *spell("F.unfold(t(2, 2, 5, 4), {}) * 2", "1;2;[3, 2], 2, 1;2, 1, [1, 0, 0, 2], 2"),
        *spell(
            "F.fold(F.unfold(t(2, 2, 5, 4), {0}) * 2, [5, 4], {0})", "2;[3, 2], 2, 1;2, 1, 1, 2"
        ),
    ],
    "sampling": [
        *spell(
            "F.grid_sample(t(2, {}), {}, {}, {}, {})",
            "3, 4, 5;3, 1, 2;1, 4, 5",
            "t(2, 3, 3, 2);v([[[[-1., 1], [1, -1], [0, 0], [9, -9]]]] * 2)",
            "'bilinear';'nearest'",
            "'zeros';'border';'reflection'",
            BOOLS,
        ),
        "F.grid_sample(v([[[[inf, 1], [2, 3]]]]), v([[[[1., 1], [9, 0], [1.2, 0.9]]]]))",
        *frozen("F.grid_sample(t(1, 2, 3, 3), t(1, 2, 2, 2@))"),
        # Eager crashes if only the grid needs a gradient.
        *frozen("F.grid_sample(t(1, 2, 3, 3), t(1, 2, 2, 2@), 'nearest')"),
        *spell(
            "F.grid_sample(e(1, 2, 3, 5), {}, 'nearest', {}, {})",
            "e(1, 4, 4, 2);(t(1, 9, 9, 2) * 4).round() / 4",
            "'zeros';'border'",
            BOOLS,
        ),
        *spell("F.affine_grid(t(2, 2, 3), [2, 1, {}], {})", "3, 4;1, 2", BOOLS),
        *spell(
            "F.interpolate(t(1, 2, 4, 3), {}, mode='bicubic', align_corners={})",
            "[1, 1];[7, 5];[4, 3];[2, 9];None, 1.7",
            BOOLS,
        ),
    ],
    "deformable": [
        *spell(
            "V.deform_conv2d(t(2, 4, 5, 4), t(2, {0}, 4, 3){3}, t(2, {1}, 2, 2), {2})",
            "8",
            "4",
            "mask=None;mask=p(2, 4, 4, 3)",
            "; * 0; * 4;.round()",
        ),
        "V.deform_conv2d(t(1, 4, 5, 4), t(1, 16, 3, 2), t(6, 2, 2, 2), t(6), 2, 1, 2, 2, 2)",
        *frozen("V.deform_conv2d(t(1, 1, 3, 3@), t(1, 8, 2, 2@), t(1, 1, 2, 2@))"),
    ],
    "boxes": spell(
        "V.roi_align(t(2, 3, 6, 5), v({}, grad=False), v([1, 2]).astype('int32'), {}, {}, {})",
        "[[0.5, 1, 4, 5.5], [1, 1, 2, 3], [0, 0, 5, 6]];"
        "[[2., 2, 2, 2], [-9, -4, 3, 2], [4, 3, 20, 9]]",
        "(2, 3), 1.;1, 0.5",
        "-1;2",
        BOOLS,
    ),
    "messages": [
        *spell(f"G.send_u_recv({{}}, {EDGES}, {{}})", f"t(5);t(5, 19);{TIES}", AGGREGATES),
        *spell(f"G.send_u_recv(t(5, 2, 3), {EDGES}, 'mean', {{}})", "7;5;0;-1"),
        *spell(f"G.send_u_recv({{}}, {EDGES})", f"t(3, 5).T;t(5, 0);t();{INTS}.tile([3, 1])"),
        *spell(f"G.send_u_recv({INTS}.tile([3, 1]), {EDGES}, {{}})", "'mean';'max'"),
        *spell(f"G.send_u_recv({GAPS}, v([0, 1, 2]), v([1, 1, 1]), {{}})", AGGREGATES),
        *spell(
            "G.send_u_recv(t(3, 2), v([2, 0]){}, v([1, 1]){})",
            ".astype('int32');[:, None]",
            ".astype('int32');[:1];[:, None]",
        ),
        *spell(
            f"G.send_ue_recv({{}}, {EDGES}, {{}}, {{}})",
            "t(5, 2, 17), t(6, 2, 1);t(5, 1), t(6, 3)",
            "'add';'mul'",
            AGGREGATES,
        ),
        *spell(f"G.send_ue_recv(t(5, 3), p({{}}), {EDGES}, {{}})", "6;6, 3;6, 2;5", "'sub';'div'"),
        f"G.send_ue_recv(t(5, 3), t(6, 3), {EDGES}, 'mul', 'mean', 8)",
        f"G.send_ue_recv(t(5, 2, 3), t(6, 3), {EDGES}, 'mul')",
        *spell(
            "G.send_ue_recv({}, v([0, 1, 2]), v([1, 1, 1]), 'mul', {})",
            f"{GAPS}, p(3, 1);{TIES}, v([2., 2, 2])",
            "'max';'min'",
        ),
        *spell(
            f"G.send_uv({{}}, {EDGES}, {{}})",
            "t(5), p(7);t(5, 2, 1), p(5, 1, 3);t(5, 2), p(5, 3)",
            "'add';'sub';'mul';'div'",
        ),
        f"G.send_uv(x := t(5, 19), x, {EDGES}, 'mul').sum(1)",
    ],
    "segments": [
        *spell(
            f"L.pool_segments({{}}, {SEGMENTS}, {{}}, 5)",
            f"t(6);t(6, 2, 9);t(3, 6).T;{TIES};{GAPS};{INTS}.tile([3, 1])",
            AGGREGATES.upper(),
        ),
        *spell(
            f"L.pool_segments(t(6, 2), {SEGMENTS}{{}}, 'MEAN', 5)", ".astype('int32');[:, None]"
        ),
        *spell("L.pool_segments(t({}, 2), v([{}]), 'MAX', 3)", "1;2", "2;0, 2;2, 0;-1, 2;0, 1"),
    ],
    "products": [
        *spell(
            "C.rnn(t(3, 2, 2), [t(2, 2, 2)], [{0}, {0}, {1}, {1}], None, "
            "paddle.full({2}, 7, 'uint8'), 0.5, False, 2, 2, 2, 'GRU', 0, False)[0]",
            "t(6, 2), t(6, 2)",
            "t(6), t(6)",
            "[];[3, 2, 2]",
        ),
        *spell("paddle.addmm({}, e(2, 3), t(3, 2), {}, {})", "t(2, 2);t(1, 1)", "0.;-2.", "0.;3."),
        *spell("paddle.matmul(t({}), t({}), False, {})", "1;2, 1, 1;3, 3", "1, 1;2, 3, 3", BOOLS),
        *spell("F.linear(t({}), t(3, 2), t({}))", "3;2, 1, 3", "2;1;;4, 1, 1, 2"),
        *spell(
            "paddle.einsum({})",
            "'ij,ij->ij', t(2, 1), t(1, 3);'i,j->', t(2), t(3);'ij,k->k', t(2, 3), t(2);"
            "'bij,bjk->bik', t(1, 2, 3), t(2, 3, 2);'i->i', t(2)",
        ),
        *(
            RECURRENCE.format(x=x, states=states, gates=gates, lengths=lengths, mode=mode)
            for mode, states, gates in (("LSTM", 2, 8), ("GRU", 1, 6))
            for x in ("v([[[inf, 1], [1, 2]], [[1, -inf], [0, 1]]])", "t(2, 2, 2) * 300")
            for lengths in ("None", "v([1, 0]).astype('int32')")
        ),
    ],
    "images": [
        *spell(
            "F.interpolate(t(1, 2, {}), {}, mode='linear', data_format='NCW', {})",
            "1;5",
            "[1];[2];None, 0.3;None, 1.1",
            ";align_corners=True;align_mode=1",
        ),
        *spell(
            "F.interpolate(t(1, 1, 4, 3), {}, mode={})",
            "[1, 1];[1, 4];[4, 1];None, 0.5;None, [1.1, 1.7]",
            "'nearest';'bilinear';'bilinear', align_corners=True",
        ),
        *spell(
            "F.interpolate(t(1, 1, 3, 1, 4), {}, mode={})",
            "[1, 1, 1];[2, 3, 1]",
            "'nearest';'trilinear';'trilinear', align_corners=True",
        ),
        *spell(
            "F.{}_pool2d(t(1, 2, 5, 4), {}, ceil_mode={})",
            "max;avg",
            "1, 3, 0;[5, 4], 1, 0;2, 3, 1;3, 2, 2;2, 9, 0;6, 1, 1",
            BOOLS,
        ),
        *spell(
            "F.conv2d(t(1, 2, 4, 3), t(2, 2, {}), None, {})",
            "1, 1;4, 3",
            "9, 0;2, 1;1, 'same', 2;1, [0, 1, 1, 0];1, 3",
        ),
        *spell(
            "F.conv2d_transpose(t(1, 2, {}), t(2, 2, 3, 2), None, {})",
            "1, 1;3, 2",
            "3, 0, 2;2, 'same';1, 0, 0, 2",
        ),
    ],
}

# Forward works, but Paddle's backward raises.
WITHOUT_GRADIENT = [
    "C.instance_norm(t(2, 2, 5, grad=False), t(2), t(2), 1e-3)",
    "paddle.matmul(t(3), t(2, 3, 3), True, False)",
    f"G.send_ue_recv(t(5, 2), t(6, 2, grad=False), {EDGES})",
    f"G.send_uv(t(5, 2, grad=False), t(5, 2), {EDGES})",
    "paddle.einsum('ij,jk', t(2, 1), t(3, 2))",
    "C.rnn(t(2, 2, 2), [t(1, 2, 2)], [t(6, 2, grad=False), t(6, 2), t(6), t(6)], None, "
    "C.empty([0], paddle.uint8, cpu), 0., False, 2, 2, 1, 'GRU', 0, False)[0]",
]
