"""Variables as people type them."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sotd
from sotd import _settings
from sotd._daemon import local
from tests.local_daemon.harness import ONE_CALL, ONE_GRAPH, Worker

FORMS = ("{}", "{}\r", " {} ", '"{}"', "'{}'\r\n", "\xa0{}", '" {}"')


@pytest.mark.parametrize(
    ("name", "texts", "read", "expected"),
    [
        ("SOTD_WAIT", ["1", "True", "YES", "y", "On"], _settings.wait, True),
        ("SOTD_STRICT", ["0", "", "FALSE", "No", "off"], _settings.strict, False),
        ("SOTD_PROFILE", ["on"], _settings.profile, True),
        ("SOTD_LOG_LEVEL", ["INFO", "Info"], _settings.log_level, "info"),
        ("SOTD_LOG_LEVEL", ["", "WARN"], _settings.log_level, "warning"),
        ("SOTD_BACKEND", ["Replay"], lambda: _settings.backend("auto"), "replay"),
        ("SOTD_CHECK", ["1", "yes"], _settings.checked_calls, 1),
        ("SOTD_MIN_GRAPH_SIZE", ["3"], _settings.min_graph_size, 3),
        ("SOTD_TIMEOUT", ["2.5"], _settings.timeout, 2.5),
        ("SOTD_FUNCTION_LIMIT", ["0", "OFF"], _settings.function_limit, math.inf),
        ("SOTD_ADDRESS", ["UNIX:/a"], _settings.addresses, [Path("/a")]),
        ("SOTD_TENANT", ["Red"], _settings.tenant, "Red"),
        ("SOTD_HOME", ["/a b"], _settings.home, Path("/a b")),
        ("SOTD_EXPORT", ["/a"], lambda: _settings.file("SOTD_EXPORT"), Path("/a")),
        ("FLAGS_cudnn_deterministic", ["True"], _settings.wait, True),
    ],
)
def test_every_spelling_reads_like_the_clean_one(monkeypatch, name, texts, read, expected):
    for text in (form.format(text) for form in FORMS for text in texts):
        monkeypatch.setenv(name, text)
        _settings.check()
        assert read() == expected, text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SOTD_STRICT", "maybe"),
        ("SOTD_WAIT", "2"),
        ("SOTD_PROFILE", "all"),
        ("SOTD_TIMEOUT", "0"),
        ("SOTD_TIMEOUT", "nan"),
        ("SOTD_FUNCTION_LIMIT", "-1"),
        ("SOTD_BACKEND", "cuda"),
        ("SOTD_ADDRESS", "localhost"),
        ("SOTD_ADDRESS", "localhost:70000"),
        ("SOTD_ADDRESS", "https://localhost:1"),
        ("SOTD_TENANT", "a/b"),
        ("SOTD_EXPORT", "~no-such-user/graphs"),
    ],
)
def test_a_bad_variable_is_refused_at_the_start(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"{name} must be .* not '{value}'"):
        sotd.to_static(abs)
    with pytest.raises(ValueError, match=name):
        sotd.install()


def test_a_command_refuses_it_before_the_program_runs(home):
    done = home.sotd("run", home.script("print('begun')"), status=1, SOTD_WAIT="soon")
    assert (done.stdout, done.stderr) == ("", "sotd: SOTD_WAIT must be 0 or 1, not 'soon'\n")


def test_a_bad_value_that_comes_later_fails_no_job(monkeypatch):
    captured = sotd.to_static(lambda x: x + 1)
    monkeypatch.setenv("SOTD_FUNCTION_LIMIT", "long")
    with pytest.warns(RuntimeWarning, match="SOTD_FUNCTION_LIMIT must be .* not 'long'"):
        assert captured(1) == 2


def test_a_job_with_an_env_file_from_windows(home):
    variables = {"HOME": home.path, "WAIT": 1, "LOG_LEVEL": "INFO", "PROFILE": "Yes", "DISK_MB": 64}
    variables |= {"TIMEOUT": 1e300, "IDLE_EXIT": "10 M", "LOG_FORMAT": "JSON", "MEMORY_MB": ""}
    variables |= {"COMPILER": "c++", "PLAINTEXT": "Off", "COMPILE_LIMIT": "off", "CONFIG": ""}
    typed = {f"SOTD_{name}": f'"{value}"\r' for name, value in variables.items()}
    said = home.finish(home.worker(ONE_GRAPH, **typed).process).stderr
    assert "compiled in" in said
    assert "sotd profile: region" in said
    assert home.log().startswith('{"time"')


def test_a_file_of_flags_as_people_type_it(home):
    config = home.scripts / "sotd.conf"
    config.write_text("LOG_FORMAT = 'JSON'\nDisk_MB =\nIDLE_EXIT = 1 MS\nhome =\xa0~/home\n")
    home.finish(
        home.start(local.SERVER, SOTD_CONFIG="~/sotd.conf", SOTD_HOME=None, HOME=home.scripts)
    )
    assert 'since it is idle"}' in home.log()


@pytest.mark.parametrize("variables", [{}, {"HOME": "~"}, {"SOTD_HOME": "~/sotd"}])
def test_a_user_without_a_home(home, variables):
    unknown = 1_000_000 + os.getpid()  # A user id that the system does not know.
    isolated = ["unshare", f"--map-user={unknown}", f"--map-group={unknown}"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a namespace")
    script = """
        cd "$3" && "$0" -c "$1" && "$0" -m sotd stop >/dev/null && "$2" --idle_exit=1ms 2>/dev/null
    """
    command = [
        "sh",
        "-c",
        script,
        sys.executable,
        home.source(ONE_CALL),
        local.SERVER,
        home.scripts,
    ]
    variables = dict.fromkeys(("HOME", "SOTD_HOME", "XDG_CACHE_HOME")) | variables
    spare = Path(f"/tmp/sotd-{unknown}")
    try:
        assert Worker(home, home.start(*isolated, *command, **variables)).report()["warnings"] == []
        assert (spare / "daemon.log").read_text().count("listens at") == 2
    finally:
        shutil.rmtree(spare)
    assert list(home.scripts.iterdir()) == []


def test_a_home_that_cannot_be_made(home):
    (home.scripts / "file").touch()
    variables = {"HOME": home.scripts / "file", "SOTD_HOME": None, "XDG_CACHE_HOME": None}
    variables["XDG_RUNTIME_DIR"] = home.scripts
    try:
        assert home.run(ONE_CALL, **variables)["translations"] == 1
    finally:
        home.sotd("stop", **variables)
