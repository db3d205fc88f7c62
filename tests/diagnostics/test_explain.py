import html.parser
import json
import re
import subprocess

import numpy as np
import paddle
import pytest
from paddle import nn

import sotd
from tests.support import needs
from tests.support.workers import ROOT

HOSTILE = "</pre></svg><script>document.title='run'</script><img src=x onerror=alert(1)>\"'\x1b[2J"
SETTINGS = {"shift": 1}


class Gated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 2)

    def forward(self, x, mode="sum"):
        hidden = self.first(x)
        if hidden.sum() > 1e9:
            hidden = -hidden
        out = self.second(hidden + x)
        return out.sum() if mode == "sum" else out.mean()


def test_graphs_breaks_and_what_passes_between_them():
    model, x = Gated(), paddle.ones([3, 4])
    report = sotd.explain(model)(x)
    assert report.result.item() == model(x).item()
    assert "forward" not in vars(model)
    assert report.sources[0].lines[0].strip().startswith("def forward(self, x")

    first, second = report.graphs
    assert [(g.size, g.backend, g.runs, g.new_inputs) for g in report.graphs] == [
        (3, "replay", 1, 3),
        (3, "replay", 1, 2),
    ]
    assert 0 < first.best_seconds == first.seconds
    assert [op.name for op in first.ops] == ["linear", "sum", "greater_than"]
    assert {(each.name, each.type, each.from_graph) for each in second.inputs} == {
        ("hidden", "float32[3, 4] grad", first.id),
        ("x", "float32[3, 4]", ""),
        ("self.second.weight", "float32[4, 2] grad", ""),
        ("self.second.bias", "float32[2] grad", ""),
    }
    (found,) = report.breaks
    assert (found.code, found.file, found.source) == (
        "branch-on-tensor",
        __file__,
        "if hidden.sum() > 1e9:",
    )
    assert "paddle.where" in found.hint
    for fact in first.id, f"{__file__}:{found.line}", found.source, found.hint, "4 inputs, 2 new":
        assert fact in str(report)


def test_a_warm_model_tells_its_past():
    model, x = sotd.to_static(Gated()), paddle.ones([3, 4])
    model(x, "sum"), model(x, "mean")
    trips = sotd.stats().round_trips
    report = sotd.explain(model)(x, "sum")
    (function,) = report.functions
    assert sotd.stats().round_trips == trips
    assert (function.name, function.calls) == ("Gated.forward", 1)
    assert (function.translations, function.cache_hits) == (
        sotd.stats().translations,
        sotd.stats().remote_hits,
    )
    assert function.translation_seconds > 0
    assert [(v.starts[:6], v.runs) for v in function.variants] == [
        ("call", 1),
        ("branch", 1),
        ("branch", 0),
    ]
    assert [(r.guard, r.old, r.new) for r in report.retranslations] == [("mode", "'sum'", "'mean'")]


def test_symbolic_sizes_have_the_users_names():
    def fold(images):
        rows = images.reshape([images.shape[0] * 2, 2])
        return rows * 2 if images.shape[0] > 6 else rows + 1

    explained = sotd.explain(fold)
    report = [explained(paddle.ones([count, 4])) for count in (2, 3, 4, 8)][-1]
    assert [(r.guard, r.old, r.new) for r in report.retranslations] == [
        ("images.shape", "[2, 4]", "[3, 4]"),
        ("(6 < images.shape[0])", "False", "True"),
    ]
    assert ("images.shape[0]", "int 8") in [(x.name, x.type) for x in report.graphs[-1].inputs]


def test_the_daemons_hits_are_counted():
    def unique(x):
        return x * 0.123

    counts = []
    for _ in range(2):
        (function,) = sotd.explain(unique)(paddle.ones([1])).functions
        counts.append((function.translations, function.cache_hits))
    assert counts == [(1, 0), (0, 1)]


class Loud:
    def __repr__(self):
        raise AssertionError("a report ran the user's code")


def changes(layer, monkeypatch):
    """What changes between two calls, and how it should be told."""
    x = paddle.ones([2, 2])
    yield lambda: [x.astype("float64"), x, [1]], ("x.dtype", "float32", "float64")
    yield lambda: [x.reshape([1, 2, 2]), x, [1]], ("x.shape", "[2, 2]", "[1, 2, 2]")
    yield lambda: [x, x, [1, Loud()]], ("len(rest)", "1", "2")
    yield lambda: [x, x, (1,)], ("type(rest)", "list", "tuple")
    yield lambda: layer.eval(), ("layer.training", "True", "False")
    yield lambda: monkeypatch.setitem(SETTINGS, "shift", 2), ("SETTINGS['shift']", "1", "2")
    yield lambda: paddle.set_grad_enabled(False), ("paddle.is_grad_enabled()", "True", "False")


@pytest.mark.parametrize("index", range(7))
def test_a_retranslation_names_its_guard(index, monkeypatch):
    layer = nn.Layer()
    change, expected = list(changes(layer, monkeypatch))[index]

    def f(x, y, rest):
        return x.sum(axis=SETTINGS["shift"] - 1) * len(rest) if layer.training else y

    # Each case has code of its own, or the daemon would have learnt from the others.
    f.__code__ = f.__code__.replace(co_name=f"f{index}")
    explained, arguments = sotd.explain(f), [paddle.ones([2, 2]), paddle.ones([2, 2]), [1]]
    explained(*arguments)
    with paddle.enable_grad():
        changed = change()
        (again,) = explained(*(changed if type(changed) is list else arguments)).retranslations
    assert (again.guard, again.old, again.new) == expected


def test_callbacks_that_ran_eagerly_and_fallbacks_are_listed(monkeypatch):
    def callback(row):
        return row.sum()

    def f(x):
        y = x + float(np.apply_along_axis(callback, 0, np.ones([2, 1]))[0])
        sotd.psdb.breakgraph()
        sotd.psdb.fallback()
        return y

    monkeypatch.setenv("SOTD_STRICT", "0")
    report = sotd.explain(f)(paddle.ones([1]))
    assert [name.split()[0] for found in report.breaks for name in found.interpreted] == [
        "callback"
    ]
    last = report.breaks[-1]
    assert (last.code, last.falls_back, last.runs) == ("requested-fallback", True, 1)
    assert report.functions[0].fallbacks == 1


def test_an_exception_passes_and_ends_the_recording():
    with pytest.raises(ZeroDivisionError):
        sotd.explain(lambda n: 1 / n)(0)
    assert not sotd._capture.records.observation.recordings


def test_a_report_outlives_the_daemon(monkeypatch, tmp_path):
    captured = sotd.to_static(lambda x: x + 1)
    captured(paddle.ones([1]))
    monkeypatch.setenv("SOTD_ADDRESS", f"unix:{tmp_path}/absent.sock")
    report = sotd.explain(captured)(paddle.ones([1]))
    assert (report.graphs[0].size, report.graphs[0].ops) == (1, [])
    assert "its ops cannot be shown" in report.to_html()


@pytest.fixture
def hostile_report(monkeypatch):
    def f(table, text):
        total = table[HOSTILE].tanh() * 2 + 1
        if total.sum() > 0:  # </div><script>document.title = "run"</script>
            return total + (text == "")

    monkeypatch.setenv("SOTD_BACKEND", "native")
    f.__qualname__ = HOSTILE + "\ud800"
    explained, table = sotd.explain(f), {HOSTILE: paddle.ones([8])}
    explained(table, "")
    return explained(table, HOSTILE)


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def check_page(source, report):
    page = Page(source)
    assert {"svg", "details"} <= page.tags
    assert not page.tags & {"script", "img", "link", "iframe"}
    targets = {value for name, value in page.attributes if name == "id"}
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links == {f"#{target}" for target in targets} != set()
    graph, variant = report.graphs[0], report.functions[0].variants[0]
    assert "extern" in graph.kernels
    assert "RETURN_VALUE" in variant.bytecode
    for shown in HOSTILE, graph.kernels.strip(), graph.sir, variant.bytecode, "</div><script>":
        assert shown in page.text


def test_users_strings_stay_text(hostile_report):
    check_page(hostile_report.to_html().encode().decode(), hostile_report)
    assert "\x1b" not in str(hostile_report)
    assert json.loads(hostile_report.to_json())["functions"][0]["name"].startswith(HOSTILE)
    assert (hostile_report.graphs[0].backend, hostile_report.graphs[0].native_ops) == ("native", 4)


def test_a_browser_reads_the_page_alike(hostile_report, tmp_path):
    if not needs.find_program("chromium", package="chromium"):
        pytest.skip("no browser: ./dev install chromium")
    # Without its policy, so that it is the escaping that is tested.
    source = re.sub(r"<meta http-equiv[^>]*>", "", hostile_report.to_html())
    (path := tmp_path / "report.html").write_text(source)
    flags = "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"
    command = "chromium", *flags, f"--user-data-dir={tmp_path}/profile", path.as_uri()
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    assert "<title>sotd explain</title>" in dom
    check_page(dom, hostile_report)


def test_the_command_reports_on_a_program_and_its_children(session_home, tmp_path):
    script = f"""
        import subprocess, sys
        ranks = [
            subprocess.Popen(["env", f"PADDLE_TRAINER_ID={{rank}}", sys.executable,
                              {str(ROOT / "examples/unchanged.py")!r}])
            for rank in (0, 1)
        ]
        sys.exit(3 + sum(rank.wait() for rank in ranks))
    """
    page, script = tmp_path / "a report.html", session_home.script(script)
    ran = session_home.sotd(
        "explain", "--json", "--html", page, script, status=3, SOTD_CAPTURE="marked"
    )
    report = json.loads(ran.stdout)
    assert "loss" in ran.stderr
    assert [f["name"] for f in report["functions"]] == [f"Net.forward (rank {n})" for n in (0, 1)]
    assert [graph["runs"] for graph in report["graphs"]] == [40, 20, 20]
    assert [found["runs"] for found in report["breaks"]] == [40]
    assert "so the graph breaks" in page.read_text()


@pytest.mark.parametrize("sparse", [False, True])
def test_a_graph_may_free_its_inputs(sparse):
    table = nn.Embedding(5, 2, sparse=sparse)
    update = paddle.optimizer.SGD(0.1, parameters=table.parameters())
    table(paddle.arange(3)).sum().backward()
    [graph] = sotd.explain(update.clear_grad)(set_to_zero=False).graphs
    assert sum(each.type.startswith("float32[") for each in graph.inputs) == 2
    assert table.weight.grad is None


def test_the_command_says_what_became_of_unmarked_calls(session_home, tmp_path):
    script = """
        import paddle, sotd

        class Outer(paddle.nn.Sequential):
            def forward(self, x):
                sotd.psdb.fallback()
                return super().forward(x)

        model = Outer(paddle.nn.Linear(2, 2))
        for _ in range(10):
            model(paddle.ones([2]))
    """
    page = tmp_path / "page.html"
    text = session_home.sotd("explain", "--html", page, session_home.script(script)).stdout
    assert re.search(r"Outer.__call__: dropped, since it falls back at .*:6: \[requested-", text)
    assert "Linear.__call__: on trial" in text and "of Linear.__call__: " in text
    assert "<td>dropped</td>" in page.read_text()


def test_the_command_without_a_capture_or_a_place_for_its_page(session_home, tmp_path):
    script = session_home.script("print('ran')")
    said = session_home.sotd("explain", script).stdout
    assert said.startswith("ran\n\nNo graph was captured, since no process imported Paddle")
    refused = session_home.sotd("explain", "--html", tmp_path / "no" / "a.html", script, status=1)
    assert (refused.stdout, "No such file" in refused.stderr) == ("", True)


def test_the_report_says_why_an_op_is_not_compiled(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")

    def mixed(x):
        y = paddle.round((x * 2 + 1).exp(), 2)
        y = paddle.polygamma(paddle.polygamma(y, 1), 1).logcumsumexp(0)
        return (y * y + y).astype("uint8")

    report = sotd.explain(mixed)(paddle.ones([8]))
    (graph,) = report.graphs
    assert [(op.name, op.refusal) for op in graph.ops if op.refusal] == [
        ("exp", "a comparison or rounding depends on its last bit"),
        ("round", "it keeps decimals"),
        ("ops.polygamma", "no shape rule takes it"),
        ("ops.polygamma", "no shape rule takes it"),
        ("ops.logcumsumexp", "no shape rule takes it"),
        ("cast", "it has a tensor of uint8"),
    ]
    assert graph.size - graph.native_ops == 6
    assert "  not compiled: ops.polygamma (2 times): no shape rule takes it\n" in str(report)
    assert "round: it keeps decimals" in report.to_html()


@pytest.mark.parametrize(
    ("backend", "why"), [("auto", "too little around it can be compiled"), ("replay", "")]
)
def test_reasons_are_those_of_the_back_end_that_was_asked_for(backend, why, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", backend)
    (graph,) = sotd.explain(lambda x: x + 1)(paddle.ones([2])).graphs
    assert (graph.backend, graph.ops[0].refusal, graph.kernels) == ("replay", why, "")
