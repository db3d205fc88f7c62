import numpy as np
import paddle
import pytest


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)
    paddle.seed(0)


@pytest.fixture
def doubles():
    paddle.set_default_dtype("float64")
    yield
    paddle.set_default_dtype("float32")
