import numpy as np
import paddle
import pytest

from sotd import _native


@pytest.fixture(autouse=True)
def fresh_state(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "1")
    np.random.seed(0)
    paddle.seed(0)
    _native.reset_op_counts()
