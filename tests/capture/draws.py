"""Functions that draw. As a script, which has no other threads, it checks that none breaks."""

import random

import numpy as np
import paddle

import sotd

OWN = random.Random()
NUMPYS = np.random.default_rng()
TWIN = np.random.Generator(NUMPYS.bit_generator)


def reseeded(x):
    paddle.seed(3)
    return x + paddle.rand([3])


DRAWS = {
    "random": lambda x: x * random.random(),
    "twice": lambda x: x * random.uniform(1, 2) + random.random(),
    "randint": lambda x: x + random.randint(0, 8),
    "choice": lambda x: x + random.choice([1, 2]),
    "branch": lambda x: x * 2 if random.random() < 0.5 else x + 1,
    "own generator": lambda x: x * OWN.random(),
    "numpy": lambda x: x * np.random.beta(0.4, 0.4) + np.random.randint(5),
    "a kept normal": lambda x: x * np.random.randn() + np.random.uniform(1, 2),
    "array": lambda x: x + paddle.to_tensor(np.random.randn(3).astype("float32")),
    "numpy's generator": lambda x: x * NUMPYS.uniform(0, high=1),
    "three generators": lambda x: x * NUMPYS.random() + np.random.rand() - random.random(),
    "seed": reseeded,
}


def results_of(function):
    """The last shows where the generators were left."""
    for seed in random.seed, OWN.seed, np.random.seed, paddle.seed:
        seed(1)
    NUMPYS.bit_generator.state = np.random.default_rng(1).bit_generator.state
    results = [function(paddle.ones([3])).tolist() for _ in range(20)]
    return results, random.random(), OWN.random(), np.random.rand(), NUMPYS.random()


if __name__ == "__main__":
    for name, function in DRAWS.items():
        assert results_of(sotd.to_static(function, backend="replay")) == results_of(function), name
        assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0), name

    def of_one_state(x):
        return x * NUMPYS.random() + TWIN.random()

    assert results_of(sotd.to_static(of_one_state, backend="replay")) == results_of(of_one_state)
