"""SOTD_CHECK notices compiled code that is wrong, and changes nothing else."""

PRELUDE = """
    import paddle, sotd, warnings
    from sotd import _checking
    from paddle import nn
"""
NATIVE = {"SOTD_BACKEND": "native", "SOTD_WAIT": 1}


def test_a_checked_run_equals_an_unchecked_one(home):
    script = f"""{PRELUDE}
    paddle.seed(0)
    model = sotd.to_static(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.5)))
    for step in range(3):
        y = model(paddle.randn([4, 12])[:, ::-2].T)
        y.square().sum().backward()
    print(y.tolist(), [(p.tolist(), p.grad is None or p.grad.tolist()) for p in model.parameters()])
    print([graph.calls_left for graph in _checking._by_digest.values()])
    """
    plain, unwatched = home.run_worker(script, **NATIVE).stdout.splitlines()
    checked, watched = home.run_worker(script, SOTD_CHECK=2, **NATIVE).stdout.splitlines()
    assert (checked, unwatched, watched) == (plain, "[]", "[0]")


def test_wrong_outputs_and_gradients_are_reported(home):
    script = f"""{PRELUDE}
    x = paddle.rand([8]) + 1
    x.stop_gradient = False
    functions = [
        sotd.to_static(lambda x: x * x),
        sotd.to_static(lambda x: x * x.detach()),
        sotd.to_static(lambda x: x + x),
    ]
    for function in functions:
        function(x)
    first, *others = _checking._by_digest.values()
    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        for other in others * 2:
            first.reference = other.reference
            assert functions[0](x).tolist() == (x * x).tolist()
    print(*(entry.message for entry in log), sep="\\n")
    """
    lines = home.run_worker(script, SOTD_CHECK=3, SOTD_STRICT=0, **NATIVE).stdout.splitlines()
    assert len(lines) == 2
    assert "kernels: the gradient of input 0 is off by" in lines[0]
    assert "kernels: output 0 is off by" in lines[1]
