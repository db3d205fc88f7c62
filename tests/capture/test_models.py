"""The speed workloads, from the first call to the gradients."""

import json
import sys

import pytest

from tests.support import workers

ZOO = workers.ROOT / "tests" / "zoo"
MODES = ["train", "infer"]

# Prints, for each model: the counters after one call and after three, and whether all is bit-equal.
WORKER = """
import dataclasses, json, runpy, sys
sys.path.insert(0, sys.argv[1])
import numpy as np, paddle, sotd

def step(case, index):
    paddle.seed(index)
    case.layer.clear_gradients(set_to_zero=False)
    with paddle.set_grad_enabled(case.layer.training):
        output = case.layer(*case.args)
    if case.layer.training:
        (output * output).mean().backward()
    state = [p if p.grad is None else p.grad for p in case.layer.parameters()]
    return [x.numpy().tobytes() for x in (output, paddle.rand([2]), *state)]

for name, define in runpy.run_path(sys.argv[1] + "/speed.py")["MODELS"].items():
    plain, captured = define(), define()
    for case in plain, captured:
        case.layer.train() if sys.argv[2] == "train" else case.layer.eval()
    sotd.reset()
    sotd.to_static(captured.layer)
    equal, counters = True, []
    for index in range(3):
        equal &= step(plain, index) == step(captured, index)
        counters.append(dataclasses.asdict(sotd.stats()))
    print(json.dumps({"name": name, "equal": equal, "first": counters[0], "last": counters[-1]}))
"""


def run_models(home, mode, **variables):
    process = home.start_worker(WORKER, ZOO, mode, **variables)
    reports = [json.loads(line) for line in home.finish(process).stdout.splitlines()]
    assert len(reports) == 7
    return reports


@pytest.mark.parametrize("mode", MODES)
def test_replay_is_bit_equal_and_a_cold_translation_takes_few_round_trips(mode, fresh_home):
    for report in run_models(fresh_home, mode, SOTD_BACKEND="replay"):
        first, last = report["first"], report["last"]
        assert report["equal"], report
        assert (first["translations"], first["graphs"], first["breaks"]) == (1, 1, 0), report
        assert first["round_trips"] <= 40, report
        assert last["round_trips"] == first["round_trips"], report
        assert last["captured_ops"] == 3 * first["captured_ops"] > 0, report
        assert last["fallbacks"] == last["native_ops"] == 0, report


@pytest.mark.parametrize("mode", MODES)
def test_native_matches_eager_and_a_second_process_repeats_no_work(mode, fresh_home):
    command = sys.executable, ZOO / "run.py", ZOO / "speed.py", "--json", "--mode", mode
    process = fresh_home.start(*command, SOTD_BACKEND=None, PYTHONHASHSEED=1)
    results = [json.loads(line) for line in process.communicate(timeout=900)[0].splitlines()]
    assert len(results) == 7
    for result in results:
        counts = result["counts"]
        assert result["status"] == "match", result
        assert (counts["graphs"], counts["breaks"], counts["fallbacks"]) == (1, 0, 0), result
        assert result["native_share"] >= 0.8, result

    compilations = fresh_home.stats()["compilations"]
    for report in run_models(fresh_home, mode, SOTD_BACKEND=None, PYTHONHASHSEED=2):
        first, last = report["first"], report["last"]
        assert last["translations"] == 0, report
        assert last["round_trips"] == first["round_trips"] <= 4, report
        assert first["native_ops"] >= 0.8 * first["captured_ops"] > 0, report
    assert fresh_home.stats()["compilations"] == compilations
