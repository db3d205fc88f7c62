"""Programs that know only Paddle, under `sotd.install()` and `sotd run`."""

import json
import re
import socket

import pytest

import sotd
from tests.support.workers import ROOT

UNCHANGED = ROOT / "examples" / "unchanged.py"


def losses(text):
    return re.findall(r"^loss (\S+)$", text, re.MULTILINE)


def test_install_reaches_names_that_were_imported_before_it(session_home, tmp_path):
    script = """
        import sys
        import sotd

        @sotd.to_static
        def early(x):
            return x + 1

        import paddle
        from paddle.jit import to_static
        from paddle.jit.dy2static.program_translator import ASTStaticFunction, StaticFunction

        def double(x):
            return x * 2

        x = paddle.ones([1])
        decorated_before = to_static(double)
        sotd.install()
        sotd.install()
        from paddle.jit.sot import symbolic_translate

        calls = early, to_static(double, an_old_option=1), decorated_before
        for count, call in enumerate((*calls, symbolic_translate(double, training=False)), 1):
            assert call(x).item() == 2 and sotd.stats().captured_ops == count
        trips = sotd.stats().round_trips
        decorated_before(x), symbolic_translate(double, training=False)(x)
        assert sotd.stats().round_trips == trips
        assert isinstance(early, StaticFunction)

        assert type(to_static(double, full_graph=True)) is ASTStaticFunction
        assert to_static(double, property=True).is_property
        layer = to_static(paddle.nn.Linear(1, 1))
        for target in decorated_before, layer:
            expected = target(x).item()
            paddle.jit.save(target, sys.argv[1])
            assert paddle.jit.load(sys.argv[1])(x).item() == expected
    """
    session_home.run_worker(script, tmp_path / "saved")


def test_an_unchanged_script_trains_as_it_does_eagerly(fresh_home):
    eager = f"""
        import paddle, runpy
        paddle.jit.enable_to_static(False)
        runpy.run_path({str(UNCHANGED)!r}, run_name="__main__")
    """
    expected = losses(fresh_home.run_worker(eager).stdout)
    assert losses(fresh_home.sotd("run", UNCHANGED, SOTD_CAPTURE="marked").stdout) == expected
    assert float(expected[1]) < float(expected[0])
    assert fresh_home.stats()["translations"] == 3
    assert losses(fresh_home.sotd("run", UNCHANGED).stdout) == expected
    assert fresh_home.stats()["translations"] > 3


def test_two_ranks_share_one_translation(fresh_home, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        master = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = "--master", master, "--host", "127.0.0.1", "--nproc_per_node", 2, "--log_dir", tmp_path
    fresh_home.variables["SOTD_CAPTURE"] = "marked"
    fresh_home.sotd(
        "run", "-m", "paddle.distributed.launch", *flags, UNCHANGED, PADDLE_DISTRI_BACKEND="gloo"
    )
    for rank in 0, 1:
        first, last = losses((tmp_path / f"workerlog.{rank}").read_text())
        assert float(last) < float(first)
    stats = fresh_home.stats()
    assert (stats["translations"], stats["caches"]["frame"]["hits"]) == (3, 3)


@pytest.mark.parametrize("form", ["script", "module"])
def test_run_changes_nothing_else(form, fresh_home, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("owner = 'the user'")
    (tmp_path / "show.py").write_text(
        "import json, sys, sitecustomize\n"
        "print(json.dumps([__name__, sys.argv[1:], sitecustomize.owner, 'sotd' in sys.modules]))\n"
        "sys.exit(7)\n"
    )
    program = [tmp_path / "show.py"] if form == "script" else ["-m", "show"]
    arguments = ["-m", "--help", "--", "a b", "--json"]
    ran = fresh_home.sotd("run", *program, *arguments, status=7, PYTHONPATH=tmp_path)
    assert json.loads(ran.stdout) == ["__main__", arguments, "the user", False]


def test_run_needs_a_program(fresh_home):
    for words in [], ["-u"], ["-X", "dev"], ["-m"]:
        assert "name a script" in fresh_home.sotd("run", *words, status=1).stderr
    for word in "-V", "--version":
        assert fresh_home.sotd("run", word).stdout.startswith("Python 3")
    assert ">>>" in fresh_home.sotd("run", "-i").stderr
    assert "-I would keep sotd out" in fresh_home.sotd("run", "-uI", "a.py", status=1).stderr
    assert "No such file" in fresh_home.sotd("run", "absent.py", status=2).stderr.splitlines()[-1]
    assert "No module" in fresh_home.sotd("run", "-m", "absent", status=1).stderr.splitlines()[-1]


@pytest.mark.parametrize("command", ["run", "explain"])
def test_the_options_of_python_are_passed_on(command, fresh_home):
    code = "import sys; print(sys.flags.optimize, sys._xoptions['IS'], sys.argv[1:])"
    ran = fresh_home.sotd(command, "-uO", "-X", "IS=1", "-Wignore", "-c", code, "-E", "--json")
    assert ran.stdout.startswith("1 1 ['-E', '--json']\n")


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("pass", "did not import Paddle"),
        ("import paddle; paddle.enable_static()", "static mode"),
        ("import paddle; paddle.nn.Tanh()(paddle.ones([1]))", "no Layer was called often enough"),
    ],
)
def test_run_says_why_it_captured_nothing(body, why, fresh_home):
    said = fresh_home.sotd("run", "-c", body).stderr.splitlines()[-1]
    assert said.startswith("sotd: nothing was captured, since ") and why in said


def test_run_is_silent_if_a_child_captured_or_the_job_failed(fresh_home):
    child = "import paddle; paddle.jit.to_static(lambda x: x + 1)(paddle.ones([1]))"
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    assert "sotd:" not in fresh_home.sotd("run", "-c", parent, child).stderr
    assert fresh_home.sotd("run", "-c", parent, "import paddle").stderr.count("sotd:") == 1
    assert "sotd:" not in fresh_home.sotd("run", "-c", "1 / 0", status=1).stderr


def test_the_version_is_the_packages(fresh_home):
    (version,) = re.findall(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)
    assert (sotd.__version__, fresh_home.sotd("--version").stdout) == (version, f"sotd {version}\n")


def test_the_daemon_names_a_function_by_what_it_wraps(fresh_home):
    script = """
        import paddle

        @paddle.jit.to_static
        @paddle.no_grad()
        def predict(x):
            return x + 1

        predict(paddle.ones([1])), predict(paddle.ones([1, 1]))
    """
    fresh_home.sotd("run", fresh_home.script(script))
    assert re.search(r"\bpredict \[", fresh_home.sotd("stats").stdout)


def test_install_imports_nothing_and_can_be_disabled(fresh_home):
    script = """
        import sys, sotd
        finders = len(sys.meta_path)
        sotd.install()
        print("paddle" in sys.modules, len(sys.meta_path) > finders)
    """
    assert fresh_home.run_worker(script).stdout == "False True\n"
    assert fresh_home.run_worker(script, SOTD_DISABLE=1).stdout == "False False\n"


def test_a_job_in_which_nothing_repeats_imports_little(fresh_home):
    script = """
        import sys, paddle
        paddle.nn.Linear(2, 2)(paddle.ones([2]))
        print(*sys.modules)
    """
    loaded = fresh_home.sotd("run", fresh_home.script(script)).stdout.split()
    assert "sotd._dropin.interception" in loaded
    assert not {"sotd.v1", "sotd._daemon", "sotd._capture.lookup"} & set(loaded)


def test_only_what_is_marked_can_be_asked_for(fresh_home):
    script = fresh_home.script("import paddle; print(type(paddle.nn.Layer.__call__).__name__)")
    assert fresh_home.sotd("run", script, SOTD_CAPTURE=" 'Marked' ").stdout == "function\n"
    refused = fresh_home.sotd("run", script, status=1, SOTD_CAPTURE="some")
    assert "SOTD_CAPTURE must be one of all, marked" in refused.stderr


def test_loaders_workers_run_their_layers_plainly(fresh_home):
    script = """
        import paddle, sotd

        class Features(paddle.io.Dataset):
            layer = paddle.nn.Softmax()

            def __len__(self):
                return 10

            def __getitem__(self, index):
                return self.layer(paddle.ones([2])).numpy(), sotd.stats().round_trips

        for features, trips in paddle.io.DataLoader(Features(), num_workers=1):
            assert (features.tolist(), trips.item()) == ([[0.5, 0.5]], 0)
    """
    fresh_home.sotd("run", fresh_home.script(script))
