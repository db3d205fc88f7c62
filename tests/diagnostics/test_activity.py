"""The profiler's ranges, the log, and the notice of a long wait."""

import json
import os
import pty
import select
import socket
import subprocess
import sys

import paddle
import pytest
from paddle import nn

import sotd
from tests.conftest import PATIENCE


def test_the_profiler_shows_translations_compilations_and_graphs(fresh_home, monkeypatch, tmp_path):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    model, x = sotd.to_static(nn.Sequential(nn.Linear(2, 2), nn.Tanh())), paddle.ones([1, 2])
    profiler = paddle.profiler.Profiler(
        targets=[paddle.profiler.ProfilerTarget.CPU], on_trace_ready=lambda _: None
    )
    with profiler:
        model(x), sotd.wait(), model(x)
    profiler.export(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [e["name"].partition("[")[0] for e in events if e.get("name", "").startswith("sotd ")]

    graph = sotd.explain(model)(x).graphs[0].id
    expected = [f"compile graph {graph}", *[f"graph {graph}"] * 2, "translate Sequential.forward"]
    assert sorted(names) == [f"sotd {name}" for name in expected]
    assert (sotd.stats().translations, sotd.stats().breaks) == (1, 0)


def scaled(x, mode):
    return x * 2 if mode == "double" else x


@pytest.mark.parametrize("level", ["warning", "info", "debug"])
def test_log_levels(level, monkeypatch, capsys):
    monkeypatch.setenv("SOTD_LOG_LEVEL", level)
    monkeypatch.setattr(scaled, "__qualname__", "two\nlines")
    captured = sotd.to_static(scaled)
    for mode in "double", "keep":
        captured(paddle.ones([1]), mode)
    log = capsys.readouterr().err
    assert len(log.splitlines()) == {"warning": 0, "info": 2}.get(level, len(log.splitlines()))
    for line in "two\\nlines: ", "of 1 op", "because mode was 'double', and is 'keep'":
        assert (line in log) == (level != "warning")
    for line in "mode is 'double'", "= multiply %0, 2", "RETURN_VALUE":
        assert (line in log) == (level == "debug")


@pytest.mark.parametrize("name", ["SOTD_LOG_LEVEL", "SOTD_MIN_GRAPH_SIZE"])
def test_a_bad_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "-3")
    with pytest.raises(ValueError, match=f"{name} must be .*, not '-3'"):
        sotd.to_static(scaled)


def test_a_long_wait_shows_on_a_terminal_alone(fresh_home, tmp_path):
    script = fresh_home.script("import sotd\n@sotd.to_static\ndef slow(): return 1\nprint(slow())")
    variables = {"SOTD_ADDRESS": f"unix:{tmp_path}/s", "SOTD_STRICT": 0}
    terminal, its_end = pty.openpty()
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(f"{tmp_path}/s")
        os.chmod(f"{tmp_path}/s", 0o600)
        silent.listen()
        piped = fresh_home.start(sys.executable, script, SOTD_TIMEOUT=1.5, **variables)
        environment = fresh_home.environment(**variables)
        shown = subprocess.Popen([sys.executable, script], stderr=its_end, env=environment)
        assert select.select([terminal], [], [], PATIENCE)[0]
        assert os.read(terminal, 1000).startswith(b"sotd: waiting for the translation of slow...")
        assert "waiting for" not in fresh_home.finish(piped).stderr
    assert shown.wait(PATIENCE) == 0
    os.close(terminal), os.close(its_end)
