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
VOLUME_FORMATS = "'NCDHW';'NDHWC'"

SWEEPS = {
    "operators on tensors": [
        *spell("{} {} {}", "x;long;mask;g", OPERATORS, f"{ANY};column;{POINTS}"),
        *spell("{} {} {}", POINTS, "+;/;//;**;<", f"{POINTS};x;short;mask"),
        *spell("{}.__r{}__({})", "x;long;point", METHODS, "g;long;double;row;where"),
    ],
    "operators on numbers": [
        *spell("{} {} {}", ANY, OPERATORS, NUMBERS),
        *spell("{}.__{}floordiv__({})", POINTS, ";r", "2;2.5;True;S(2)"),
        *spell("{}.__r{}__({})", "g;long;short;point;empty", METHODS, NUMBERS),
    ],
    "binary ops": [
        *spell("C.{0}({1}, {1})", BINARY, ANY),
        *spell("C.{}({}, {})", BINARY, "g;long;point", "row;column;double;where;cube;2"),
        *spell("C.pow({}, {})", ANY, NUMBERS.removesuffix(";2**40")),
    ],
    "unary ops": [
        *spell("C.{}({})", UNARY, "g;xt;point;empty;double;brain;long;short;mask"),
        *(case for call in IN_PLACE_CALLS for case in spell(f"C.{call}", [""], ANY)),
        *spell("{}.{}()", ANY, "clone;detach;contiguous;_use_gpudnn"),
        *spell("C.cast({}, paddle.{})", ANY, "float32;bfloat16;int64;bool;uint8;complex64"),
        *spell(
            "paddle._legacy_C_ops.{}({})",
            "relu;relu6;sigmoid;tanh;silu;gelu;swish;hard_swish;hard_sigmoid;mish;elu",
            "g;xt;point;double",
        ),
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
        "paddle.logspace(0, 2, 5)",
        *spell("paddle.eye({})", "2;2, 3;0;2, 2, 'int64'"),
        *spell("paddle.randint({})", "0, 5, [3];0, 5, [2], 'int32'"),
        *spell("paddle.randperm({})", "4;4, 'int32'"),
        *spell("paddle.bernoulli({})", "g;xt;double;point"),
        *spell("paddle.arange({}, {}, {})", "0;3;-0.7", "7;1;2.1;0", "1;2;-1;0.1;0.7;0"),
        *spell("paddle.range({}, {}, {})", "0;3;-0.7", "7;1;2.1;0;2", "1;2;-1;0.1;0.7;0"),
        *spell("paddle.range({}, {}, {}, 'int64')", "0;3", "7;2;3;-4", "1;2;-3"),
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
    "volumes": [
        *spell(
            "F.conv3d(t(2, 4, 5, 6, 4), t({}), None, {}, {}, {}, {}, {})",
            "8, 4, 2, 3, 2;4, 1, 2, 3, 1;4, 4, 1, 1",
            "1;[2, 3, 1]",
            "[1, 2, 0];[0, 1, 2, 0, 1, 1];'same';'valid'",
            "1;2",
            "1;4",
            VOLUME_FORMATS,
        ),
        *spell(
            "F.conv3d_transpose(t(2, 4, 3, 2, 4), t({}), stride={}, padding={}, groups={}, {})",
            "4, 3, 3, 3, 2;4, 1, 2, 2, 2",
            "1;2",
            "0;[0, 1, 1, 0, 1, 1];'same'",
            "1;4",
            "dilation=2;output_padding=1;output_size=[7, 5, 9];data_format='NDHWC'",
        ),
        *spell(
            "F.{}_pool3d(t(2, 4, 5, 6, 4), {}, {}, {}, ceil_mode={}, data_format={})",
            "max;avg",
            "2;[3, 1, 2];8",
            "1;3",
            "0;1;[0, 1, 1, 0, 1, 1];'same'",
            "True;False",
            VOLUME_FORMATS,
        ),
        *spell("F.adaptive_avg_pool3d(t(2, 4, 5, 6, 4), {}, {})", "1;[3, 2, 9]", VOLUME_FORMATS),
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
        *spell("F.sequence_mask({}, {}, {})", "long;short;ids", "3;None", "'int64';'bool'"),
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
        *spell("C.pad({}, {}, 0.5)", f"{DTYPES};g;xt;empty", "[0, 1, 2, 3];[0, -1, 0, 0]"),
        "C.pad(row, [1, 2], 0.5)",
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
        *spell("{}.as_strided({})", "g;xt;long", "[2, 3], [1, 2];[4], [0], 8"),
        *spell("with no_grad(): g.{}", "reshape([-1]);T;unsqueeze(0);clone();_use_gpudnn(False)"),
    ],
    "new shapes in place": [
        *spell(
            "({}).{}",
            "x + 1;g * 1;(x + 1).T;(g * 1)[1:];x;(x + 1).detach();(x + 1)[:]",
            "reshape_([-1]);flatten_();unsqueeze_(0);squeeze_();transpose_([1, 0])",
        ),
        "z = xt + 1; z = z.T; w = z.detach(); v = z[:]; z.contiguous()",
    ],
    "overwriting": [
        *spell("{}.copy_({}, True)", TARGETS, "y;g;xt;long"),
        *spell("with no_grad(): {}.copy_(g, False)", "x;t(4, 6, grad=True)"),
        *spell("{}._copy_to(cpu, False)", ANY),
        *spell("C.full_({}, [4, 6], 2.0, f32, cpu)", TARGETS),
        *spell("C.assign_value_({}, [4, 6], f32, [0.5] * 24, cpu)", TARGETS),
        *spell("{}.{}", TARGETS, "uniform_();normal_();masked_fill_(mask, 1.0);exponential_()"),
        *spell("C.silu_({})", TARGETS),
        *spell("C.{}([2, 3], paddle.{}, cpu)", "ones;zeros", "float32;bool;bfloat16"),
        *spell("C.{}_like({}, {}, cpu)", "ones;zeros", ANY, "None;f32"),
    ],
    "ordering": [
        *spell("paddle.{}({}, {})", "flip;sort;argsort", ANY, "0;-1;3"),
        *spell("paddle.roll({}, {})", ANY, "1;-2, 0;[1, 2], [0, 1];[1, 2]"),
        *spell("C.repeat_interleave({}, {}, {}, -1)", ANY, "2;1", "0;-1"),
        *spell("paddle.topk({}, {}, {})", ANY, "1;4;5", "0;-1"),
        *spell("paddle.unfold({}, {}, {}, {})", "g;xt;long", "0;-1", "2;5", "1;3"),
        *spell("paddle.strided_slice(xt, [1], [{}], [{}], [{}])", "0;-2;1", "4;-1;9", "1;2;-1"),
    ],
    "scattering": [
        *spell("C.take_along_axis({}, {}, {})", ANY, "long;long[:1];short[:, :1];ids", "0;1"),
        *spell("C.index_sample({}, {})", "g;xt;long;cube", "long;short[:, :2];long[:1]"),
        *spell("C.gather_nd({}, {})", ANY, "ids[:, None];long[:, :2];ids[:2];long[:, :3]"),
        *spell("C.scatter_nd_add({}, ids[:, None], {})", "x;g;long", "g;y;long;row"),
        *spell("C.scatter{}({}, ids, {}, {})", ["", "_"], TARGETS, "g;y;long", "True;False"),
        *spell("C.index_add{}({}, {})", ["", "_"], TARGETS, "ids, g, 0;ids, y[:, :4], -1"),
        *spell(
            "C.put_along_axis{}({}, long, {}, 1, {}, True)",
            ["", "_"],
            "x;xt;g;g * 1;long",
            "g;y",
            "'assign';'add'",
        ),
        *spell(
            "C.index_put{}({}, {}, False)",
            ["", "_"],
            "x;xt;g * 1;x[:, 1:]",
            "(ids,), t(1);[ids, ids], t(4, grad=True);(mask[:, 0],), point",
        ),
    ],
    "images": [
        *spell(
            "F.interpolate(image, {}, mode={}, data_format={})",
            "[3, 5];None, 2;None, 0.5;None, [1.3, 0.7];image.shape[:2]",
            "'nearest';'bilinear';'bicubic'",
            FORMATS,
        ),
        *spell("F.interpolate(cube, {}, mode='linear', data_format='NCW')", "[3];None, 1.5"),
        *spell("F.interpolate(image[None], {}, mode='trilinear')", "[3, 2, 5];None, 2"),
        *spell(
            "C.{}({}, {}, {})",
            "pixel_shuffle;pixel_unshuffle;channel_shuffle",
            "image;t(1, 4, 4, 8);cube",
            "1;2;3",
            FORMATS,
        ),
        *spell("F.grid_sample(image, t({}, grad=True))", "2, 3, 5, 2;2, 1, 1, 2"),
        *spell("F.affine_grid(t({}, grad=True), {})", ["2, 2, 3"], "[2, 1, 4, 5];(2, 3, 1, 1)"),
        *spell("F.unfold(image, {}, {}, {}, {})", "2;[3, 1]", "1;2", "0;[1, 2, 0, 1]", "1;2"),
        *spell("F.max_pool2d(image, {}, {}, {}, True, {})", "2;3", "1;2", "0;1", "True;False"),
        "F.adaptive_max_pool2d(image, [3, 2], True); F.avg_pool2d(image, image.shape[2:])",
        *spell(
            "C.group_norm({}, {}, 1e-5, {}, {})",
            "image;cube;xt",
            "None, None;t(4, grad=True), t(4)",
            "1;2;4",
            FORMATS,
        ),
        *spell(
            "C.instance_norm({}, {}, 1e-5)", "image;cube;xt", "None, None;t(4, grad=True), t(4)"
        ),
        *spell(
            "C.prelu({}, {}, {}, {})",
            "image;cube;row",
            "t(4, grad=True);t(1)",
            FORMATS,
            "'all';'channel'",
        ),
    ],
    "several tensors": [
        *spell("C.{0}([{1}, {1}])", "add_n;broadcast_tensors", ANY),
        *spell("C.{}([{}])", "add_n;broadcast_tensors", "x, g;x, row;column, row, x;x, long;g"),
        *spell("C.meshgrid([{}])", "row, g[0];row, point, t(3);ids, ids;row, ids"),
        *spell("C.{}({}, {})", "fmax;fmin;swiglu;bce_loss", ANY, "g;y;row"),
        *spell("C.swiglu({}, None)", ANY),
        *spell("C.kldiv_loss({}, {}, {})", ANY, "g;y", "'none', True;'sum', False"),
        *spell(
            "C.nll_loss({}, {}, -100, {})",
            "g, ids;xt, ids;double, ids;image, t(2, 7, 8, dtype='int64')",
            "None;t(6, grad=True)",
            "'none';'sum';'mean'",
        ),
        *spell("C.label_smooth({}, {}, 0.1)", "g;xt;row;double;cube", "None;t(1, 6)"),
        *spell("C.huber_loss({}, {}, 1.0)", ANY, "g;y"),
        *spell("C.sigmoid_cross_entropy_with_logits({}, {}, None, False, -100)", ANY, "g;y"),
        *spell(
            "C.{}",
            "celu(g, 1.0);selu(xt, 1.1, 1.2);hardshrink(g, 0.5);softshrink(g, 0.5);logit(g, 0.1)",
        ),
        *spell(
            "C.p_norm({}, {}, {}, 1e-12, {})",
            "g;xt;cube",
            "2;1.0",
            "0;-1",
            "True, False;False, False;True, True;False, True",
        ),
        *spell("paddle.addmm({}, g, x.T)", "t(4, 4);column;t(1, 1);t(4)"),
        *spell("paddle.baddbmm({}, cube, t(3, 5, 2))", "t(3, 4, 2);t(1, 1, 2)"),
        *spell(
            "paddle.einsum({})",
            "'ij,kj->ik', g, x;'ij->ji', g;'ij->', xt;'i,j', row, row;'...j,kj->k...', g, xt;"
            "'ij,ij->ij', g, column;'ii->i', g[:, :4];'abc,bd->cda', cube, g;"
            "'ij,ij,ij->i', g, x, y",
        ),
    ],
    "recurrence": spell(
        "mode, gates, states = {}; widths, sides, layers = {}; C.rnn(cube, [t(2, 4, 2)] * states,"
        " [*map(t, [gates * 2] * 4, widths), *[t(gates * 2, grad=True)] * 4], {},"
        " C.empty([0], paddle.uint8, cpu), 0.5, sides == 2, 5, 2, layers, mode, 0, {})",
        "'LSTM', 4, 2;'GRU', 3, 1;'RNN_TANH', 1, 1",
        "(5, 2, 2, 2), 1, 2;(5, 2, 5, 2), 2, 1",
        "None;ids.astype('int32')",
        "True;False",
    ),
    "numbers in tensors": spell(
        "n = C.full({}, 1.0, paddle.{}, cpu); {}",
        "[];[1];[1, 1];[2]",
        "int32;int64;float32;float64",
        "C.concat([g, g], n);C.split(g, [2, 4], n);C.split_with_num(g, 2, n);C.gather(g, ids, n);"
        "C.cumsum(g, n, False, False, False);C.stack([g, g], n);C.leaky_relu(g, n);"
        "C.dropout(g, None, n, False, 'upscale_in_train', 0, False);"
        "C.scale(long, n, n, True);C.clip(g, n, n);C.pow(g, n);C.full([2], n, f32, cpu);"
        "C.uniform([2], f32, 0, n, 0, cpu);C.pad(row, [1, 1], n);C.full_like(g, n, f32, cpu)",
    ),
    "sizes in tensors": [
        *spell(
            "n = paddle.shape(cube); {}",
            "n[0] * n[1] + 1, n // 2, n % 3, 7 - n, -n, n[1:], n[::-1], n.prod(), n.sum(), n[None];"
            "n.astype('int32').astype('float32'), n.unbind(), n.split([1, 2]), n.clone(), n[:];"
            "paddle.concat([n, n[:1]]), paddle.stack([n, n * 2], 1), paddle.stack([n[0], n[2]]);"
            "n[0] > 2, n[0] == n[1], paddle.maximum(n[0], n[2]), paddle.isfinite(n), cube.numel();"
            "cube.reshape([n[0], -1]), cube.reshape(n), cube[:, : n[1] - 1], cube[n[0] - 1];"
            "paddle.zeros(n), C.full(n[1:], n[0], f32, cpu), point.expand(n), row.tile(n[:2]);"
            "paddle.arange(n[1]), paddle.arange(1, n[2], 2, 'float32'), cube.topk(n[2] - 1);"
            "cube.reshape(paddle.assign([12, 5]));"
            "n[0] = 7\nm = n[1:]\nm.scale_(2)\nn.add_(where);"
            "m = n.detach()\nk = n.reshape([3, 1])\nm.zero_()\nk + 1",
        ),
    ],
    "mixed precision": spell(
        "L.set_amp((1, 'bfloat16', ('matmul_v2',), ('exp',), True)); {}; L.set_amp(L.NO_AMP)",
        "half @ g.T;brain.exp();brain + g;half * 2;brain.reshape([-1]);half[:];brain.detach();"
        "paddle.concat([half, g]);F.linear(brain, t(6, 3), t(3));F.layer_norm(half, [6], row);"
        "brain.cumprod(0);half.add_(half);long + 1;F.softmax(half).astype('float16');half[ids]",
    ),
    "indexing": [
        *spell("g[{}:{}:{}]", BOUNDS, BOUNDS, "None;2;-1;-3"),
        *spell("C.slice(xt, [1], [{}], [{}], [1], [])", "0;2;-1;-9;9", "0;2;-1;-9;9"),
        *spell("C.slice(xt, [1], [{}], [{}], [1], [1])", "0;1;-1;-2", "0;1;2;-1;9"),
        *spell("C.crop({}, {}, {})", f"{DTYPES};g;xt", "[2, 3];[-1, 1];[4, 6]", "[0, 0];[1, 2]"),
        *spell("cube[{}, {}, {}]", ITEMS, ITEMS, ITEMS),
        *spell("{}[{}]", f"{ANY};column;t(2, 1)", f"{ITEMS};();4;mask;long;S(1);:S(2);True;::1"),
        *spell(
            "({})[{}]", VIEWS, ":, ids % 1;ids % 2;ids % 2, :, ids % 2;0, :, ids % 2;:, 0, ids % 2"
        ),
        *spell("with no_grad(): g[{}]", ITEMS),
        *spell("image[{}]", "ids % 2, :, long[0, :4];:, ids[:, None], ids;0, ids, :, ids"),
        *spell("{}[{}] = {}", TARGETS, "0;...;ids", "1.5;t(6, grad=True);where"),
        *spell("{}[mask] = {}", "x;xt;(g * 1)", "1.5;where;t(24, grad=True)"),
        *spell("(x + 1)[{}, {}] = {}", ITEMS, ITEMS, "S(2);t(1, grad=True);t(4);t(1, 1, 6)"),
        *spell("{}[{}] = {}", DTYPES, "1;ids;mask", "True;2;2.5"),
    ],
}
