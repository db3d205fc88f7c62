"""Faults. tests/docs runs `sotd doctor` on a sound machine."""

import re
import socket

import pytest


@pytest.fixture
def without_paddle(tmp_path):
    """It also keeps these tests quick."""
    (tmp_path / "paddle.py").write_text("raise ImportError('libfoo.so is missing')")
    return tmp_path


def faults_in(report):
    """By topic: what is wrong, and then how to mend it."""
    found = re.findall(r"^FAULT +(\w+) +(.+)\n +(\S.+)$", report, re.MULTILINE)
    assert len(found) == report.count("FAULT")
    return {topic: f"{text} {remedy}" for topic, text, remedy in found}


@pytest.mark.parametrize(
    ("variables", "topic", "expected"),
    [
        ({"SOTD_TIMEOUT": "soon"}, "settings", "SOTD_TIMEOUT must be .* unset it"),
        ({"SOTD_DISABLE": "1"}, "settings", "nothing is captured"),
        ({"SOTD_COMPILER": "no-such-compiler"}, "compiler", r"no-such-compiler.* Install g\+\+"),
        ({"SOTD_ADDRESS": "unix:{0}/absent"}, "daemon", "no daemon listens .*sotd serve"),
        (
            {"SOTD_ADDRESS": "127.0.0.1:{1}", "SOTD_TOKEN_FILE": "{0}/absent"},
            "credentials",
            "SOTD_TOKEN_FILE cannot be read.* administrator",
        ),
    ],
)
def test_a_fault_comes_with_its_remedy(variables, topic, expected, fresh_home, without_paddle):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        variables = {name: value.format(without_paddle, port) for name, value in variables.items()}
        ran = fresh_home.sotd("doctor", status=1, PYTHONPATH=without_paddle, **variables)
    faults = faults_in(ran.stdout)
    assert faults.keys() == {topic, "paddle"}
    assert re.search(expected, faults[topic])
    assert re.search("libfoo.* pip install paddlepaddle", faults["paddle"])


def test_an_open_home_and_a_store_that_cannot_be_used(fresh_home, without_paddle):
    def faults():
        return faults_in(fresh_home.sotd("doctor", status=1, PYTHONPATH=without_paddle).stdout)

    (fresh_home.path / "cache.db").mkdir(parents=True)
    fresh_home.path.chmod(0o777)
    assert re.search("chmod.* SOTD_HOME", faults()["socket"])
    fresh_home.path.chmod(0o700)
    assert re.search("in memory only.* SOTD_HOME", faults()["store"])
