import numpy as np
import paddle
import pytest


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)
    paddle.seed(0)
