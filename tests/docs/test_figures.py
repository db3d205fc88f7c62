"""The benchmarks write the performance page, each its own section."""

import re

import pytest

from tests.benchmarks import figures, presentation

SECTIONS = re.findall(r"<!-- begin (\S+) -->", figures.PAGE.read_text())


@pytest.fixture
def copies(tmp_path, monkeypatch):
    for name in "PAGE", "README":
        (copy := tmp_path / name).write_text(getattr(figures, name).read_text())
        monkeypatch.setattr(figures, name, copy)


def row(model, mode="train", **steps):
    engines = {
        engine: {"step_ms": ms, "first_ms": 1000 * ms, "step_mb": 1, "engine_mb": 2}
        for engine, ms in steps.items()
    }
    return {"model": model, "size": "small", "mode": mode, "engines": engines}


def cells(table):
    return [line.replace(" ", "").strip("|").split("|") for line in table.splitlines()]


def test_the_readmes_figures_are_those_of_the_page():
    readme = figures.README.read_text()
    assert readme == figures.with_headlines(readme, figures.PAGE.read_text())


@pytest.mark.parametrize("name", SECTIONS)
def test_a_section_says_where_its_figures_come_from(name):
    text = " ".join(figures.split(figures.PAGE.read_text(), name)[1].split())
    assert re.search(r"by `\./dev .*\d{4}-\d\d-\d\d.* commit `[0-9a-f]{7,}`.* Hardware: \d", text)


def test_a_run_replaces_its_own_section_and_headline(copies, monkeypatch):
    monkeypatch.setattr(figures, "commit", lambda: "`abcdef0`")  # An export has no repository.
    before, _, after = figures.split(figures.PAGE.read_text(), "small-infer")
    section = figures.Section("small-infer", "./dev bench", ["The summary.", "The rest."])
    figures.publish(section, write=False)
    assert "The summary." not in figures.PAGE.read_text() + figures.README.read_text()

    figures.publish(section, write=True)
    assert figures.PAGE.read_text() == f"{before}\n{section.text()}\n\n{after}"
    assert "\n- The summary.\n- " in figures.README.read_text()


def test_gains_are_over_eager_and_over_the_fastest_peer():
    rows = [
        row("a", eager=8, native=1, torch=2, compile=3, JAX=4),
        row("b", eager=4, native=2, torch=11, compile=10, JAX=9),
    ]
    summary, steps, *_ = presentation.section(rows).blocks
    assert re.findall(r"\d\.\d", summary) == ["4.0", "3.0", "2.0", "2.0"]
    assert [line[-2:] for line in cells(steps)[2:]] == [["8.0", "2.0"], ["2.0", "4.5"]]


@pytest.mark.parametrize(("mode", "last_column"), [("train", "xPaddle"), ("infer", "xpeer")])
def test_a_gain_over_the_peers_needs_all_those_of_its_mode(mode, last_column):
    rows = [row("a", mode, eager=8, native=1, torch=2, compile=3)]
    assert cells(presentation.section(rows).blocks[1])[0][-1] == last_column


def test_a_run_without_an_engine_leaves_out_its_columns():
    _, steps, *_ = presentation.section([row("a", eager=8, native=1)]).blocks
    assert cells(steps)[0] == ["Step,ms", "eager", "native", "xPaddle"]
