import ast
import runpy

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SOTD_EXPORT", str(tmp_path / "graphs"))
    return tmp_path / "graphs"


class Mixed(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.linear = nn.Embedding(5, 4), nn.Linear(4, 4)

    def forward(self, ids, x, scale):
        y = self.linear(self.embed(ids)).reshape([ids.shape[0], 2, 2]) * scale
        y[..., 0] = float("-inf")
        y = F.softmax(y, -1) + paddle.ones([2], "float64").astype("float32")
        with paddle.no_grad():
            head, _ = paddle.split(x, 2, axis=1)
        return paddle.flip(y, [0]) * y[1:, None].sum() + head.sum()


def test_an_exported_graph_gives_the_captured_values(folder):
    model = sotd.to_static(Mixed())
    for rows, scale in (3, 2.0), (4, 3.0):  # The second graph has symbols.
        known = set(folder.glob("*"))
        ids, x = paddle.arange(rows), paddle.rand([2, rows]).T
        captured = model(ids, x, scale)
        (script,) = set(folder.glob("*")) - known
        exported = runpy.run_path(script)
        given = {"ids": ids, "x": x} | {f"self.{n}": p for n, p in model.named_parameters()}
        inputs = [given.get(spec[0], spec[1]) for spec in exported["INPUTS"]]
        (result,) = exported["graph"](*inputs)
        np.testing.assert_array_equal(result.numpy(), captured.numpy())
        assert not result.stop_gradient

        for spec, real in zip(exported["INPUTS"], inputs, strict=True):
            if paddle.is_tensor(real):
                meta_of = sotd._values.metas.meta_of
                assert repr(meta_of(exported["make_up"](*spec))) == repr(meta_of(real))
    assert 3.0 in [each for each in inputs if not paddle.is_tensor(each)]


def test_a_script_runs_without_sotd_and_is_written_once(folder, session_home):
    for _ in range(2):
        sotd.reset()
        sotd.to_static(Mixed())(paddle.arange(3), paddle.rand([3, 2]), 2.0)
        (script,) = folder.iterdir()
        script.write_text(script.read_text() + "print('noted')\n")
    alone = f"""
        import runpy, sys
        sys.modules["sotd"] = None
        runpy.run_path({str(script)!r}, run_name="__main__")
    """
    output = session_home.run_worker(alone).stdout
    assert output.startswith("Tensor(shape=[3, 2, 2]")
    assert output.endswith("noted\nnoted\n")


def test_users_names_stay_text(folder):
    name = '"""\n\'); raise SystemExit # {function} \\ \x00 \ud800'

    def f(table):
        return table[name] + 1

    f.__qualname__ = name
    sotd.to_static(f)({name: paddle.ones([1])})
    (script,) = folder.iterdir()
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(script.read_text())))
    exported = runpy.run_path(script)
    assert (exported["FUNCTION"], exported["INPUTS"][0][0]) == (name, f"table[{name!r}]")


def test_an_exported_step_runs_no_second_backward(folder, capsys):
    layer = nn.Linear(2, 2)

    @sotd.to_static
    def step(x):
        (loss := layer(x).tanh().mean()).backward()
        return loss

    step(paddle.ones([3, 2]))
    (script,) = folder.iterdir()
    assert runpy.run_path(script, run_name="__main__")["HAS_OWN_BACKWARD"]
    assert "Tensor" in capsys.readouterr().out


def test_a_sparse_gradient_is_named_as_what_stops_an_export(folder):
    table = nn.Embedding(5, 2, sparse=True)
    table(paddle.arange(3)).sum().backward()
    update = sotd.to_static(paddle.optimizer.SGD(0.1, parameters=table.parameters()))
    with pytest.raises(sotd.FallbackError, match="takes a sparse gradient"):
        for _ in range(2):
            update.step()


def test_a_folder_that_cannot_be_made_costs_one_warning(folder, monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    folder.write_text("a file")
    with pytest.warns(sotd.DaemonWarning, match="SOTD_EXPORT") as warned:
        assert sotd.to_static(lambda x: x + 1)(paddle.ones([1])).item() == 2
        assert sotd.to_static(lambda x: x * 3)(paddle.ones([1])).item() == 3
    assert (len(warned), sotd.stats().captured_ops) == (1, 2)


def test_a_dump_has_each_pass_and_the_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("SOTD_DUMP", str(tmp_path / "dump"))
    sotd.to_static(nn.Sequential(nn.Linear(4, 4), nn.Tanh()))(paddle.ones([3, 4]))
    kernels, passes = (path.read_text() for path in sorted((tmp_path / "dump").iterdir()))
    assert "\nKERNEL(" in kernels
    for title in "partition", "gradient", "forward: fusion", "backward 0: memory":
        assert f"--- {title}\n" in passes
    assert "--- failure" not in passes
