"""The manual says what the code does, and its examples run."""

import re
import sys

import pytest

import sotd
from tests.docs import reasons
from tests.support.workers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def read(name):
    return (ROOT / name).read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/users/guide.md"])
def test_the_python_examples_run(page, session_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(blocks(page, "python"))
    session_home.run_worker(script + "\nassert sotd.stats().captured_ops > 0\n")


def test_the_guides_commands_run(session_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = f'sotd() {{ "{sys.executable}" -m sotd "$@"; }}\n' + "".join(
        blocks("docs/users/guide.md", "sh")
    )
    output = session_home.finish(session_home.start("sh", "-ec", script)).stdout
    assert re.search(r"^ok +capture +a sample of 4 compiled ops", output, re.MULTILINE)
    assert "[branch-on-tensor]" in output
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_the_table_of_reasons_is_up_to_date():
    assert reasons.PAGE.read_text() == reasons.updated_page(), "run python -m tests.docs.reasons"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_public_name_is_documented():
    api = read("docs/users/api.md")
    assert [name for name in sotd.__all__ if not re.search(rf"`(sotd\.)?{name}\b", api)] == []


def test_every_variable_of_paddle_sot_is_mapped():
    from paddle.jit.sot.utils import envs

    names = [value.name for name, value in vars(envs).items() if name.startswith("ENV_")]
    assert names
    assert [name for name in names if f"`{name}`" not in read("docs/users/migration.md")] == []
