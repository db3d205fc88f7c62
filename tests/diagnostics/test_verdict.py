"""Where a job's time goes, and what would gain most."""

import html
import json
import re
import subprocess
import threading
import time

import numpy as np
import paddle
import pytest
from paddle import nn

import sotd
from tests.support import needs

NAP = 0.05
SHUFFLE = np.random.shuffle  # NumPy loads that module on first use.


def parts_taken_by(work):
    before = sotd.report().parts
    work()
    return {name for name, seconds in vars(sotd.report().parts - before).items() if seconds > 1e-7}


def test_each_kind_of_work_goes_to_its_part(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1)), paddle.ones([4, 8])
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    loss, update = sotd.to_static(lambda: model(x).sum() * 2), sotd.to_static(optimizer.step)
    whole = sotd.to_static(lambda: model(x).sum().backward())
    broken = sotd.to_static(lambda: time.sleep(0))
    assert "daemon" in parts_taken_by(loss)
    for _ in range(3):
        loss().backward(), update(), whole(), broken()
    # A plan's own steps, around its regions, count as Paddle's.
    assert parts_taken_by(loss) == {"forward", "paddle", "rest"}
    assert parts_taken_by(loss().backward) == {"backward", "rest"}
    assert parts_taken_by(update) == {"update", "paddle", "rest"}
    assert parts_taken_by(whole) == {"step", "paddle", "rest"}
    assert parts_taken_by(broken) == {"breaks", "rest"}
    costs = {graph.runs: graph.parts for graph in sotd.report().graphs}
    assert costs[6].backward > 0 and costs[6].forward > 0


def test_a_graph_is_on_replay_until_it_is_compiled(fresh_home, monkeypatch, tmp_path):
    (compiler := tmp_path / "compiler").write_text(
        f'#!/bin/sh\nwhile [ ! -e "{tmp_path}/go" ]; do sleep 0.02; done\nexec c++ "$@"\n'
    )
    compiler.chmod(0o700)
    monkeypatch.setenv("SOTD_COMPILER", str(compiler))
    monkeypatch.setenv("SOTD_BACKEND", "native")
    captured = sotd.to_static(lambda: paddle.ones([4]).tanh())
    assert parts_taken_by(captured) == {"daemon", "compiling", "rest"}
    (tmp_path / "go").touch()
    sotd.wait()
    assert parts_taken_by(captured) == {"forward", "paddle", "rest"}


def test_threads_do_not_count_twice():
    napping = sotd.to_static(lambda: time.sleep(NAP))
    napping()
    before, started = sotd.report().parts, time.monotonic()
    threads = [threading.Thread(target=napping) for _ in range(8)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, threads))
    assert NAP <= (sotd.report().parts - before).breaks <= time.monotonic() - started


def test_the_process_reports_without_preparation():
    @sotd.to_static
    def gated(x):
        return x + 1 if (x * 2).sum() > 0 else x

    for _ in range(5):
        gated(paddle.ones([3]))
    report = sotd.report()
    assert [(each.name.rpartition(".")[2], each.calls) for each in report.functions] == [
        ("gated", 5)
    ]
    assert [(each.size, each.runs) for each in report.graphs] == [(3, 5), (1, 5)]
    assert report.graphs[0].inputs[0].type == "float32[3]"
    assert [(each.code, each.runs) for each in report.breaks] == [("branch-on-tensor", 5)]
    assert report.timeline[0].total() == report.timeline[0].rest
    assert re.match(r"[\d.]+ s in all", str(report))
    (framed,) = re.findall(r'^<iframe srcdoc="([^"]*)" sandbox=""', report._repr_html_())
    assert html.unescape(framed) == report.to_html()


def shuffled(x):
    order = np.arange(3)
    SHUFFLE(order)
    return x + 1


def printing(x):
    try:
        print(end="")
    finally:
        x = x + 1
    return x


def test_hints_go_by_cause_in_the_users_words():
    functions = shuffled, printing, lambda x: x + time.process_time()
    found = [sotd.explain(each)(paddle.ones([3])).breaks for each in functions]
    draw, output, clock = (breaks[0] for breaks in found)
    assert (draw.expression, draw.detail == "numpy.random.RandomState.shuffle") == (
        "SHUFFLE(order)",
        True,
    )
    assert (output.expression, clock.expression) == ('print(end="")', "time.process_time()")
    assert "paddle.randperm" in draw.hint and "print" in output.hint and "result" in clock.hint
    assert {each.code for each in (draw, output, clock)} == {"native-call"}


JOB = f"""
    import time, paddle

    @paddle.jit.to_static
    def napping(x):
        time.sleep({NAP})
        return x + 1

    for _ in range(20):
        napping(paddle.ones([2]))
        time.sleep({2 * NAP})
    print(time.monotonic())
"""


def test_the_command_accounts_for_the_wall_time(session_home):
    started = time.monotonic()
    ran = session_home.sotd("explain", "--json", "-u", script := session_home.script(JOB))
    ended, report = float(ran.stderr.split()[-1]), json.loads(ran.stdout)
    parts = report["parts"]
    assert parts["breaks"] >= 20 * NAP and parts["rest"] >= 40 * NAP
    assert sum(parts.values()) == pytest.approx(report["wall_seconds"])
    assert 60 * NAP < report["wall_seconds"] < time.monotonic() - started
    assert report["wall_seconds"] > (ended - started) / 2
    places = {(each["file"], each["line"]): each for each in report["advice"]}
    assert "outside all captured calls" in places[str(script), 11]["cause"]
    assert f"`time.sleep({NAP})` breaks 20 times" in places[str(script), 6]["cause"]


def test_advice_on_a_librarys_function_is_at_the_users_call():
    model = sotd.to_static(nn.Sequential(nn.Linear(64, 64), nn.Tanh()))
    model(paddle.ones([2, 64]))
    (advice,) = sotd.explain(model)(paddle.ones([2, 64])).advice
    assert (advice.file, advice.source) == (__file__, "model(paddle.ones([2, 64]))")
    assert "leaves 2 ops to Paddle (it is on replay)" in advice.cause
    assert 'backend="native"' in advice.change


def test_a_browser_shows_the_verdict_and_the_timeline_first(tmp_path):
    if not needs.find_program("chromium", package="chromium"):
        pytest.skip("no browser: ./dev install chromium")
    page = sotd.explain(lambda x: (x + 1, time.sleep(NAP)))(paddle.ones([2])).to_html()
    measure = """<script>
        const box = selector => document.querySelector(selector).getBoundingClientRect();
        const {bottom, width, height} = box("rect.breaks");
        document.title = JSON.stringify([bottom < box("ol").top, bottom < 600, width * height > 0,
            getComputedStyle(document.querySelector("rect.breaks")).fill ==
            getComputedStyle(document.querySelector(".key.breaks")).backgroundColor]);
    </script>"""
    (path := tmp_path / "report.html").write_text(re.sub(r"<meta http-e[^>]*>", "", page) + measure)
    flags = "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"
    command = "chromium", *flags, f"--user-data-dir={tmp_path}/profile", path.as_uri()
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    assert "<title>[true,true,true,true]</title>" in dom


def test_no_advice_is_given_on_the_calls_before_capture_began(fresh_home):
    script = """
        import time
        import paddle
        def load(step):
            time.sleep(step == 0)
            return x
        model = paddle.nn.Sequential(*(paddle.nn.Linear(768, 768) for _ in range(4)))
        x = paddle.ones([1024, 768])
        for step in range(6):
            y = model(load(step))
            y.backward()
    """
    fresh_home.variables = {"SOTD_WAIT": 1, "SOTD_BACKEND": "native"}
    ran = fresh_home.sotd("explain", "--json", fresh_home.script(script))
    advice = json.loads(ran.stdout)["advice"]
    sources = [each["source"] for each in advice if "to_static" in each["change"]]
    assert sources == ["time.sleep(step == 0)"]


def test_advice_tells_functions_of_one_name_apart():
    x = paddle.randn([256, 256])
    slow = sotd.to_static(lambda x: paddle.tanh(x @ x))
    quick = sotd.to_static(lambda x: x[0, 0] + 1)
    quick(x), slow(x)
    names = [each.name for each in sotd.report().functions]
    assert len(set(names)) == len(names) >= 2


def test_greenlets_end_their_breaks_in_any_order(session_home):
    script = """
        import time, paddle, sotd
        from greenlet import getcurrent, greenlet
        main, x = getcurrent(), paddle.ones([4])

        @sotd.to_static
        def yielding(x):
            y = x + 1
            main.switch()
            return y * 2

        for _ in range(3):
            first, second = greenlet(yielding), greenlet(yielding)
            first.switch(x), second.switch(x)
            assert first.switch().tolist() == second.switch().tolist() == [4] * 4
        before = sotd.report().parts
        time.sleep(0.01)
        assert sotd.report().parts.breaks == before.breaks
    """
    session_home.run_worker(script)


def test_the_command_adds_no_thread_that_a_program_would_join(session_home):
    code = "import paddle, threading; print([each.name for each in threading.enumerate()])"
    assert session_home.sotd("explain", "-c", code).stdout.startswith("['MainThread']")
