"""What plans do about inferred results, writes that autograd records, and mixed precision."""

PRELUDE = """
    import paddle, sotd, warnings
    from sotd import _inference, _leaves
    F = paddle.nn.functional
"""


def test_an_op_without_a_rule_serves_many_sizes(home):
    script = f"""{PRELUDE}
    def f(x):
        y = F.avg_pool3d(x, 3, 2, 1)
        return y.reshape([y.shape[2] * y.shape[1], -1]) / y.shape[2]
    captured = sotd.to_static(f, backend="replay")
    for depth in range(5, 15):
        x = paddle.rand([1, 2, depth, 4, 4])
        assert captured(x).tolist() == f(x).tolist()
    stats = sotd.stats()
    print(stats.translations, stats.breaks, stats.fallbacks)
    """
    assert home.run_worker(script).stdout.split() == ["2", "0", "0"]


def test_a_wrong_inference_costs_only_speed(home):
    script = f"""{PRELUDE}
    honest = _inference._infer
    def mistaken(*arguments):
        result = honest(*arguments)
        result.tensors[0].shape[0] += 1
        return result
    _inference._infer = mistaken
    def f(x):
        y = paddle.kron(x, x)
        return y * y.shape[0]
    x = paddle.rand([3])
    with warnings.catch_warnings(record=True) as log:
        assert sotd.to_static(f, backend="replay")(x).tolist() == f(x).tolist()
    print(log[0].message)
    """
    assert "ops.kron gave paddle.float32[9], not" in home.run_worker(script).stdout


def test_a_recorded_write_to_an_input_stays_in_the_graph(home):
    script = f"""{PRELUDE}
    def f(x, w):
        return x.multiply_(w).exp()
    def observe(function, is_leaf):
        x, w = paddle.arange(3.0), paddle.arange(1.0, 4.0)
        x.stop_gradient = w.stop_gradient = False
        given = x if is_leaf else x + 1
        try:
            (function(given, w) + given).sum().backward()
        except ValueError:
            return given.tolist()
        return given.tolist(), x.grad.tolist(), w.grad.tolist()
    captured = sotd.to_static(f, backend="replay")
    assert observe(captured, False) == observe(f, False)
    print(sotd.stats().breaks, sotd.stats().captured_ops)
    assert observe(captured, True) == observe(f, True)
    """
    assert home.run_worker(script).stdout.split() == ["0", "2"]


def test_mixed_precision_is_replayed_and_undone(home):
    script = f"""{PRELUDE}
    tracer = paddle.base.framework._dygraph_tracer()
    levels = paddle.base.core.AmpLevel
    def f(x, ids):
        tracer._amp_level = levels.O1
        try:
            y = F.embedding(ids, x.exp())
        finally:
            tracer._amp_level = levels.O0
        return y, y.dtype, x.exp().dtype
    captured = sotd.to_static(f, backend="replay")
    x, ids = paddle.ones([2, 2], "float16"), paddle.to_tensor([1])
    y, *dtypes = captured(x, ids)
    assert [y.dtype, *dtypes] == [paddle.float32, *f(x, ids)[1:]]
    print(sotd.stats().breaks, sotd.stats().fallbacks)
    before = _leaves.amp_state()
    try:
        captured(x, ids + 5)
    except ValueError:
        print(_leaves.amp_state() == before)
    """
    assert home.run_worker(script).stdout.split() == ["0", "0", "True"]
