"""Other releases of Paddle than the one that sotd was built with."""

import shutil
import sys

import pytest

from tests.capture.test_cases import CASES, FILES, count_of
from tests.support import paddles, workers

TRAINING = """
import sotd
from sotd.cli import samples

assert not samples.difference(samples.transformer)
stats = sotd.stats()
assert (stats.breaks, stats.fallbacks) == (0, 0) and stats.native_ops > 0.9 * stats.captured_ops
"""

UNSERVED = """
import warnings

with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    import paddle, sotd

    sotd.install()
    for capture in sotd.to_static, sotd.to_static, paddle.jit.to_static:
        assert capture(lambda x: x + 1)(paddle.ones([1])).item() == 2
assert type(paddle.jit.to_static(lambda: 0)).__module__.startswith("paddle.")
print(*(each.message for each in warned if "sotd" in str(each.message)), sep="\\n")
"""

AS_THE_NEXT_RELEASE = """
import paddle, sotd
paddle.__version__ = paddle.version.full_version = "3.4.0"
"""


@pytest.mark.parametrize("release", paddles.OTHERS)
def test_the_cases_and_training_are_compiled(release, session_home):
    variables = paddles.variables_for(release) | {"SOTD_BACKEND": "native", "SOTD_WAIT": 1}
    session_home.run_worker(TRAINING, **variables)
    process = session_home.start(sys.executable, CASES / "run.py", *FILES, **variables)
    count = count_of("case_", *FILES)
    assert process.communicate(timeout=900)[0] == f"{count} of {count} cases match eager\n"


@pytest.mark.parametrize("release", paddles.OTHERS)
def test_rules_and_lowerings_hold_at_their_edges(release, session_home):
    tests = workers.ROOT / "tests/compiler/lowerings/test_edges.py::test_edges"
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests
    process = session_home.start(*command, **paddles.variables_for(release))
    report, _ = process.communicate(timeout=900)
    assert process.returncode == 0, report


def test_an_old_release_gets_one_warning_and_keeps_its_own_sot(session_home):
    variables = paddles.variables_for(paddles.TOO_OLD)
    (warning,) = session_home.run_worker(UNSERVED, **variables).stdout.splitlines()
    assert "Paddle 3.2.2, 3.3.0, 3.3.1 are served" in warning and "this is 3.0.0" in warning
    assert "pip install paddlepaddle==" in session_home.sotd("doctor", status=1, **variables).stdout


def test_a_later_release_is_served_if_it_passes_the_self_test(fresh_home):
    unserved = AS_THE_NEXT_RELEASE + "assert sotd.to_static(abs) is abs"
    assert "unbuilt" in fresh_home.run_worker(unserved, SOTD_COMPILER="false").stderr
    fresh_home.run_worker(AS_THE_NEXT_RELEASE + TRAINING, SOTD_BACKEND="native", SOTD_WAIT=1)
    assert len(list(fresh_home.path.glob("shim-*.so"))) == 1


@pytest.mark.parametrize(
    ("header", "right", "wrong"),
    [("paddle", "kOffset = 56", "kOffset = 48"), ("autograd", "0x1c8 :", "0x1a8 :")],
)
def test_a_shim_with_a_wrong_offset_is_not_trusted(header, right, wrong, fresh_home, tmp_path):
    shutil.copytree(workers.ROOT / "client_py/sotd/shim_source", tmp_path / "source")
    path = tmp_path / f"source/client_py/shim/{header}_internals.h"
    path.write_text(path.read_text().replace(right, wrong))
    source = f"""{AS_THE_NEXT_RELEASE}
from sotd._backends import shims
shims._SOURCES = shims.Path({str(tmp_path / "source")!r})
assert sotd.to_static(abs) is abs
"""
    assert "unfit" in fresh_home.run_worker(source).stderr
    assert not list(fresh_home.path.glob("shim-*.so"))
