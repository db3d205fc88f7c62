"""Paddle's own ways to train, unchanged."""

from pathlib import Path

from tests.support import trainers

SCRIPTS = Path(__file__).with_name("trainers")


def test_model_fit():
    trainers.check(SCRIPTS / "fit.py")


def test_two_gloo_ranks_under_data_parallel():
    trainers.check(SCRIPTS / "ranks.py", ranks=2)
