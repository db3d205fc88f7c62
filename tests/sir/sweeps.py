"""Calls on many kinds of operands, valid and not. Whatever the builder says of one must be true."""

from tests.sir.oracle import spell

DTYPES = "x;double;half;brain;wave;long;short;byte;mask"
LAYOUTS = "g;xt;row;point;empty;cube;(g * 1)"
ANY = f"{DTYPES};{LAYOUTS}"
POINTS = "point;where;t(dtype='float64');t(dtype='int32');t(dtype='bool')"
NUMBERS = "2;2.5;True;S(2);S(1.5);2**40"
OPERATORS = "+;-;*;/;//;%;**;==;!=;<;<=;>;>="
METHODS = "add;sub;mul;truediv;floordiv;mod;pow;matmul"
BINARY = (
    "add;subtract;multiply;divide;floor_divide;remainder;elementwise_pow;maximum;minimum;equal;"
    "not_equal;less_than;less_equal;greater_than;greater_equal;logical_and;logical_or;logical_xor;"
    "bitwise_and;bitwise_or;bitwise_xor"
)
IN_PLACE_UNARY = (
    "abs;relu;ceil;floor;sigmoid;tanh;exp;expm1;log;log2;log10;log1p;sqrt;rsqrt;reciprocal;erf;"
    "sin;cos;tan;asin;acos;atan;sinh;cosh;asinh;acosh;atanh"
)
UNARY = (
    f"{IN_PLACE_UNARY};square;sign;swish;bitwise_not;logical_not;isnan;isinf;isfinite;gelu;relu6;"
    "silu;hardswish;softsign;logsigmoid;tanh_shrink;softplus;round;tril;triu;assign;mean_all;"
    "numel;shape;shape64"
)
IN_PLACE_CALLS = [
    "leaky_relu{}({}, 0.1)",
    "elu{}({}, 1)",
    "hardtanh{}({}, 0.2, 0.5)",
    "round{}({}, 1)",
    "tril{}({}, 1)",
    "triu{}({}, -1)",
    "scale{}({}, 2.5, 1, False)",
    "clip{}({}, 0, 1)",
    "pow{}({}, 2)",
    "softmax{}({}, -1)",
]
TARGETS = "x;xt;g;(g * 1);long;x[1:];(g * 1)[:];g[:];g[0];empty;mask;x.detach()"
AXES = "0;-1;1;2;-4"
BOUNDS = "None;0;2;-1;-9;9"
ITEMS = "0;-1;None;...;slice(None);slice(1, 3);slice(None, None, -2);ids;where"
VIEWS = "cube;cube.transpose([1, 0, 2]);cube[:, :, :2];cube[:, :1];cube[::2];cube[:, ::-1]"
FORMATS = "'NCHW';'NHWC'"

SWEEPS = {
    "operators on tensors": [
        *spell("{} {} {}", "x;long;mask;g", OPERATORS, f"{ANY};column;{POINTS}"),
        *spell("{} {} {}", POINTS, "+;/;//;**;<", f"{POINTS};x;short;mask"),
        *spell("{}.__r{}__({})", "x;long;point", METHODS, "g;long;double;row;where"),
    ],
    "operators on numbers": [
        *spell("{} {} {}", ANY, OPERATORS, NUMBERS),
        *spell("{}.__r{}__({})", "g;long;short;point;empty", METHODS, NUMBERS),
    ],
    "binary ops": [
        *spell("C.{0}({1}, {1})", BINARY, ANY),
        *spell("C.{}({}, {})", BINARY, "g;long;point", "row;column;double;where;cube;2"),
        *spell("C.pow({}, {})", ANY, NUMBERS),
    ],
    "unary ops": [
        *spell("C.{}({})", UNARY, "g;xt;point;empty;double;brain;long;short;mask"),
        *(case for call in IN_PLACE_CALLS for case in spell(f"C.{call}", [""], ANY)),
        *spell("{}.{}()", ANY, "clone;detach;contiguous;_use_gpudnn"),
        *spell("C.cast({}, paddle.{})", ANY, "float32;bfloat16;int64;bool;uint8;complex64"),
        *spell("C.cast(x, {})", "'float64';paddle.base.core.VarDesc.VarType.INT32;None"),
        *spell("C.{}", "hardsigmoid(g, 0.2, 0.5);mish(g, 20);gelu(g, True);gelu(g, 'tanh')"),
        *spell("C.clip({}, {})", "g;long", "1, 0;S(0), 1;0.5, 1.5"),
        *spell("C.where(mask, {0}, {0})", ANY),
        *spell(
            "{}.masked_fill({}, {})", ANY, "mask;mask[0];t(2, 1, 1, dtype='bool')", "1;t(grad=True)"
        ),
        *spell("C.where({})", "x, x, x;mask, x, g;mask, x, double"),
    ],
    "writes": [
        *spell("C.{}_({})", IN_PLACE_UNARY, "xt;g * 1;long;empty"),
        *(case for call in IN_PLACE_CALLS for case in spell(f"C.{call}", "_", TARGETS)),
        *spell("C.{}_({}, {})", "add;subtract;multiply;divide;remainder", TARGETS, "g;row;long"),
        *spell("with no_grad(): C.add_({}, {})", TARGETS, "g;row;double"),
        *spell("C.add_({} + 0, {})", "x;row;long", "g;where;t(dtype='float64', grad=True)"),
        *spell("C.fill_({}, {})", TARGETS, "0;1.5;S(2);True"),
        *spell("C.assign_out_({}, {})", "y;g;xt;row;long", TARGETS),
        *spell("with no_grad(): C.assign_out_({}, {})", "y;g", TARGETS),
    ],
    "creation": [
        *spell(
            "C.full({}, {}, paddle.{}, cpu)",
            "[];[2, 3];(0, 2);[-1]",
            "1;-0.5;True;S(3)",
            "float32;int64;bool;float16;uint8",
        ),
        *spell("C.full_like({}, {}, {}, cpu)", ANY, "0;1.0", "None;f32;paddle.int32"),
        *spell(
            "L.tensor_of({}, paddle.{}, cpu, {})",
            "2;S(1.5);[];[[1, 2.5], (True, S(3))];[[1], []];(bytes(range(8)), (2, 1), 'int32')",
            "float32;bfloat16;int64;bool",
            "True;False",
        ),
        "L.set_amp(L.amp_state())",
        *spell("C.empty_like({}, {}, cpu)", ANY, "None;f32"),
        *spell("paddle.{}({})", "empty;rand;randn;ones", "[];[2, 3];[0];[2], 'float64'"),
        *spell("paddle.linspace({}, 2, {})", "0;t(1, grad=True);point", "1;5;0;4, 'int64'"),
        *spell("paddle.eye({})", "2;2, 3;0;2, 2, 'int64'"),
        *spell("paddle.randint({})", "0, 5, [3];0, 5, [2], 'int32'"),
        *spell("paddle.randperm({})", "4;4, 'int32'"),
        *spell("paddle.bernoulli({})", "g;xt;double;point"),
        *spell("paddle.arange({}, {}, {})", "0;3;-0.7", "7;1;2.1;0", "1;2;-1;0.1;0.7;0"),
        *spell("paddle.arange(0, {}, 0.1, {})", "1;0.3;0.6;4.9", "'float64';'float32';'int32'"),
        *spell("F.dropout({}, {}, training={})", "g;xt;point;double", "0.5;1.0", "True;False"),
    ],
    "reductions": [
        *spell(
            "C.{}({})",
            "sum;amax;amin;logsumexp;all;any;argmax;argmin",
            f"{ANY};t(1, 2, 1, 2, 2)",
        ),
        *spell("paddle.{}({})", "mean;max;min;prod;cumsum", ANY),
        *spell(
            "paddle.{}({}, axis={}, keepdim={})",
            "sum;mean;max;prod;logsumexp;any;argmax",
            "cube;point",
            f"{AXES};None;[];[0, -1];(1, 1)",
            "True;False",
        ),
        *spell("paddle.sum({}, dim=0, dtype={})", ANY, "'float64';paddle.int32;'bool'"),
        *spell("{}.sum(1, {})", "g;short", "True;False;None, True;'float64', True"),
        *spell("paddle.argmax(x, {})", "0, True;0, False, 'int32';dim=1, dtype='float32'"),
        *spell("C.cumsum({}, {}, {}, False, False)", "cube;row", "0;-1;1", "True;False"),
    ],
    "matrix products": [
        *spell(
            "paddle.matmul(t({}), t({}, grad=True), {})",
            "3;2, 3;3, 2;5, 2, 3;1, 2, 3",
            "3;3, 4;4, 3;5, 3, 4;2, 1, 3, 4;4, 3, 4",
            "False, False;True, False;False, True;True, True",
        ),
        *spell("{0} @ {0}.T", f"{DTYPES};xt;row;empty"),
        *spell("{}", "x @ double.T;x @ point;xt.__rmatmul__(g.T);paddle.bmm(cube, cube)"),
        *spell("paddle.bmm(cube, t({}))", "3, 5, 2;1, 5, 2;5, 2"),
        *spell("F.linear({}, t(6, 3), {})", ANY, "None;t(3, grad=True);t(1, 3);t(2);t(2, 1, 3)"),
    ],
    "windows": [
        *spell(
            "F.conv2d(image, t({}), None, {}, {}, {}, {})",
            "8, 4, 3, 3;4, 1, 2, 3;8, 2, 1, 1;4, 4, 9, 1",
            "1;[2, 3]",
            "0;[1, 2];[0, 1, 2, 0];'same';'valid'",
            "1;2",
            "1;2;4",
        ),
        *spell("F.conv2d(image, t(2, {}, 3, 3), t(2), data_format={})", "4;8", FORMATS),
        *spell(
            "F.conv2d_transpose(image, t({}), stride={}, padding={}, groups={}, {})",
            "4, 3, 3, 3;4, 1, 2, 2",
            "1;2",
            "0;[0, 1, 2, 0];'same'",
            "1;4",
            "dilation=2;output_padding=1;output_size=[15, 17];data_format='NHWC'",
        ),
        *spell(
            "F.{}_pool2d(image, {}, {}, {}, ceil_mode={}, data_format={})",
            "max;avg",
            "2;[3, 1];8",
            "1;3",
            "0;1;[0, 1, 1, 0];'same'",
            "True;False",
            FORMATS,
        ),
        *spell("F.adaptive_avg_pool2d(image, {}, {})", "1;[3, 2];9", FORMATS),
    ],
    "normalization": [
        *spell("C.{}({}, {})", "softmax;log_softmax", ANY, "-1;0;3"),
        *spell("C.layer_norm({}, {}, None, 1e-5, {})", ANY, "None;t(6, grad=True)", "0;1;2"),
        *spell("C.layer_norm(cube, t({0}), t({0}), {1}, 1)", "20;4, 5;5", "1e-12;0.1"),
        *spell(
            "C.batch_norm({}, t(4), t(4), {}, {}, 0.9, 1e-5, {}, {})",
            "image;cube;xt.T;t(1, 4);t(2, 3, 3, 4);t(4)",
            "None, None;t(4, grad=True), t(4)",
            "True;False",
            FORMATS,
            "False, False;True, False;False, True",
        ),
        *spell(
            "C.cross_entropy_with_softmax(g, {}, {}, True, -100, {})",
            "ids[:, None];ids;g;short[:1];column",
            "True, True;False, True;False, False",
            "-1;0;2",
        ),
    ],
    "lookups": [
        *spell(
            "C.embedding({}, {}, {})", "long;short;where;x", "g;double;row", "-1, False;1, True"
        ),
        *spell(
            "C.{}({}, {}, {})",
            "gather;index_select",
            "g;xt;long;mask;point",
            "ids;where;ids[:, None];long",
            "0;-1;2",
        ),
        *spell("C.one_hot({}, 5)", "long;short;where;x"),
    ],
    "joining": [
        *spell("C.{0}([{1}, {1}], 0)", "concat;stack", ANY),
        *spell("C.{}((x, {}), {})", "concat;stack", "g;xt;empty;column;row;long", AXES),
        *spell("C.split_with_num({}, {}, {})", ANY, "1;2;3", "0;-1"),
        *spell("C.split(g, {}, {})", "[1, 3];[-1, 2];[-1, -1];[4, 0];[5, -1];[];[-2, 4]", AXES),
        *spell("paddle.{}({}, {})", "unbind;unstack", "g;xt;row;long;mask;cube;column", "0;-1"),
        *spell("C.expand({}, {})", f"{ANY};column", "[4, 6];[2, -1, 6];[6];[];[-1, 4, 6];[4, 1]"),
        *spell("C.expand_as({}, {})", "row;column;point;long;mask;x", "g;cube;point;row"),
        *spell("C.pad({}, {}, 0.5)", ANY, "[];[1, 2];[0, 1, 2, 3];[0, -1, 0, 0]"),
        *spell(
            "F.pad(image, {}, {}, data_format={})",
            "[1, 2, 0, 3];[7, 0, 0, 0];[0, 0, 0, 4]",
            "'constant';'reflect';'replicate';'circular'",
            FORMATS,
        ),
        *spell("C.tile({}, {})", ANY, "[];[2];[2, 1, 3];[0];[-1]"),
    ],
    "views": [
        *spell(
            "C.{}({}, {})",
            "reshape;view_shape",
            VIEWS,
            "[-1];[0, -1];[-1, 5];[3, 2, -1];[1, -1, 1];[0, 0, 0];[-1, 2];[4, 3, 5];[7];[-1, -1];"
            "[0, 2, 2, -1];[0, 0, 0, 0]",
        ),
        *spell("C.{}({}, {})", "reshape;view_shape", f"{ANY};t(1, 1)", "[];[-1];[1];[6, 4]"),
        *spell("C.flatten({}, {}, {})", f"{VIEWS};mask", "0;1;-1", "0;1;-1"),
        *spell("C.flatten({}, 0, -1)", "point;row"),
        *spell(
            "C.{}({}, {})",
            "squeeze;unsqueeze",
            "t(1, 3, 1);t(1, 3, 2, 1).T;xt;point;mask;t(1, 1);empty;column",
            "[];[0];[-1];[1];[0, 2];[-1, -1];[2, 0];[5];1",
        ),
        *spell("C.transpose({}, {})", f"{ANY};cube[::2]", "[1, 0];[0, 0];[-1, 0, 1];[];[0];[0, 2]"),
        *spell("{}.contiguous()", VIEWS),
        *spell("with no_grad(): g.{}", "reshape([-1]);T;unsqueeze(0);clone();_use_gpudnn(False)"),
    ],
    "indexing": [
        *spell("g[{}:{}:{}]", BOUNDS, BOUNDS, "None;2;-1;-3"),
        *spell("C.slice(xt, [1], [{}], [{}], [1], [])", "0;2;-1;-9;9", "0;2;-1;-9;9"),
        *spell("cube[{}, {}, {}]", ITEMS, ITEMS, ITEMS),
        *spell("{}[{}]", f"{ANY};column;t(2, 1)", f"{ITEMS};();4;mask;long;S(1);:S(2);True;::1"),
        *spell("with no_grad(): g[{}]", ITEMS),
        *spell("image[{}]", "ids % 2, :, long[0, :4];:, ids[:, None], ids;0, ids, :, ids"),
        *spell("{}[{}] = {}", TARGETS, "0;...;ids;mask", "1.5;t(6, grad=True);where"),
        *spell("(x + 1)[{}, {}] = {}", ITEMS, ITEMS, "S(2);t(1, grad=True);t(4);t(1, 1, 6)"),
        *spell("{}[{}] = {}", DTYPES, "1;ids;mask", "True;2;2.5"),
    ],
}
