"""Only the compiler's CPU folder knows the machine, so a second target is a folder beside it."""

import re

from tests.support.workers import ROOT

COMPILER = ROOT / "translator" / "compiler"


def sources(folder):
    found = {path for pattern in ("*.cc", "*.h") for path in folder.rglob(pattern)}
    assert found
    return found


def lines_with(pattern, paths):
    return [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in sorted(paths)
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


def test_vectors_caches_and_onednn_stay_in_the_cpu_folder():
    others = sources(ROOT / "translator") - sources(COMPILER / "cpu") - {COMPILER / "target.h"}
    words = r"(?i)onednn|dnnl|\bavx|vector_(bytes|registers)|LanesOf|cache.?line|cpu/tuning\.h"
    assert not lines_with(words, others)


def test_passes_ask_a_dtype_for_its_size():
    assert not lines_with(r"sizeof\((float|double)\)", sources(COMPILER))


def test_the_worker_computes_on_no_floats_of_its_own():
    assert not lines_with(r"^[^/]*\bfloat\b", sources(ROOT / "client_py" / "native" / "program"))
