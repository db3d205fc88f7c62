"""The manual says what the code does, and its examples run."""

import dataclasses
import re
import sys

import pytest

import sotd
from sotd import _settings
from tests.docs import reasons
from tests.support.workers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = ("base", "cache", "client_py", "proto", "server", "translator")
USERS_PAGES = [page for page in PAGES if page.parent.name == "users"]


def read(name):
    return (ROOT / name).read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


def missing(names, text):
    """Those of `names` that start no piece of code in `text`."""
    assert names
    return sorted(name for name in names if not re.search(rf"`@?(sotd\.)?{name}\b", text))


def run_commands(page, home):
    script = f'sotd() {{ "{sys.executable}" -m sotd "$@"; }}\n' + "".join(blocks(page, "sh"))
    return home.finish(home.start("sh", "-ec", script)).stdout


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return tmp_path


@pytest.fixture(scope="module")
def daemon_flags(session_home):
    usage = session_home.sotd("serve", "--helpshort", status=None).stdout
    return set(re.findall(r"^ +--(\w+) \(", usage, re.MULTILINE))


def test_the_readmes_example_reaches_compiled_code(session_home):
    [script] = blocks("README.md", "python")
    assert re.fullmatch(r"[1-9]\d* ops ran .*\n", session_home.run_worker(script).stdout)


@pytest.mark.parametrize(
    "page", [page for page in USERS_PAGES if blocks(page, "python")], ids=name_of
)
def test_the_python_examples_run(page, session_home, workspace):
    script = "\n".join(blocks(page, "python"))
    session_home.run_worker(script + "\nassert sotd.stats().captured_ops > 0\n")


def test_the_guides_commands_run(session_home, workspace):
    output = run_commands("docs/users/guide.md", session_home)
    assert re.search(r"^ok +capture +a sample of 4 compiled ops", output, re.MULTILINE)
    assert "[branch-on-tensor]" in output
    assert "<svg" in (workspace / "report.html").read_text()


def test_the_commands_that_ship_a_cache_run(fresh_home, workspace):
    output = run_commands("docs/operators/store.md", fresh_home)
    assert re.search(r"exported ([1-9]\d*) entries\nimported \1 entries", output)


def test_the_table_of_reasons_is_up_to_date():
    assert reasons.PAGE.read_text() == reasons.updated_page(), "run python -m tests.docs.reasons"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_that_a_page_names_exist(page):
    paths = re.findall(rf"`((?:{'|'.join(SOURCE_FOLDERS)}|tests)/[\w./-]+)[` ]", page.read_text())
    # A word in capitals stands for a name of the reader's choice.
    assert [p for p in paths if not any(ROOT.glob(re.sub(r"\b[A-Z]{2,}\b", "*", p)))] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\|.*?\]\((docs/\S+\.md)\)", read("README.md"), re.MULTILINE)
    assert sorted(ROOT / path for path in listed) == PAGES[1:]


def test_every_public_name_is_documented():
    counters = [field.name for field in dataclasses.fields(sotd.Stats)]
    assert missing([*sotd.__all__, *counters], read("docs/users/api.md")) == []


def test_every_flag_of_the_daemon_is_documented(daemon_flags):
    manual = "".join(page.read_text() for page in PAGES if page.parent.name == "operators")
    assert missing([f"--{flag}" for flag in daemon_flags], manual) == []
    assert set(re.findall(r"^\| `--(\w+)", manual, re.MULTILINE)) <= daemon_flags


def test_every_variable_that_the_source_reads_is_documented(daemon_flags):
    declared, spelled = {variable._name for variable in _settings._variables}, set()
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".py", ".cc", ".h"):
                spelled.update(re.findall(r'"(SOTD_\w+)"', path.read_text()))
    page = read("docs/users/variables.md")
    # The operators' manual says once that each flag has a variable.
    of_flags = {f"SOTD_{flag.upper()}" for flag in daemon_flags}
    assert missing(declared | (spelled - of_flags), page) == []
    assert set(re.findall(r"\bSOTD_\w+", page)) <= declared | spelled


def test_every_variable_of_paddle_sot_is_mapped():
    from paddle.jit.sot.utils import envs

    names = [value.name for name, value in vars(envs).items() if name.startswith("ENV_")]
    assert missing(names, read("docs/users/migration.md")) == []
