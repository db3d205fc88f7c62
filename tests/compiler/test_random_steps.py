"""Seeded random training steps against eager: forwards, backwards, writes and clears in any order.

SOTD_TEST_STEPS sets how many.
"""

import os
import random

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

import sotd

STEPS_PER_BATCH = 12
BATCHES = int(os.environ.get("SOTD_TEST_STEPS", "24")) // STEPS_PER_BATCH
CALLS = 3
SIDE = 5
WEIGHTS, BUFFERS = ["u", "v", "w"], ["a", "b"]
# {x} and {y} are any tensors, {w} is a weight and {b} a buffer.
EXPRESSIONS = [
    "({x} @ {w}).tanh()", "({x} * {w}).sin()", "{x}.tanh() + {y}", "({x} @ {w}.T).tanh()",
    "F.softmax({x})", "{x}.detach()", "{x}.T", "{x} - {y}.mean(0)", "{w} * 0.5", "{x}.clone()",
    "F.dropout({x}, 0.3)", "paddle.asinh({x})", "{x}.reshape([-1]).reshape({x}.shape)",
    "({x} * 1).scale_(0.5)", "F.layer_norm({x} + ramp, {x}.shape[1])", "{x}[ids]",
]  # fmt: skip
WRITES = [
    "{w}.subtract_(0.1 * {x}.tanh())", "{w}.set_value(0.9 * {w} + 0.1 * {x})",
    "{b}.copy_(0.5 * {x}.tanh(), True)", "{b}.scale_(0.5).add_({w})", "{b}.set_value({w})",
    "paddle.assign({x} * 0.5, {b})", "{b}.zero_()", "{b}[1] = {w}[0]", "{b}.detach().scale_(0.5)",
    "t = {b}.clone(); {b}.copy_({w}, True); {w}.copy_(t, True)", "{b}.set_value({b}.T * 1)",
]  # fmt: skip
WITH_GRADIENT = [
    "{w}.subtract_(0.1 * {w}.grad.tanh())", "{w}.grad.scale_(0.5)", "{b}.lerp_({w}.grad, 0.25)",
    "{w}.grad = {w}.grad / (1 + {w}.grad.square().sum())", "kept.append({w}.grad)",
    "kept.append({w}.grad * 2)",
]  # fmt: skip


def random_statement(rng, names):
    """Some lines. They may add to `names`."""
    recent = names[-3:] if rng.random() < 0.7 else names
    fields = {
        "x": rng.choice(recent),
        "y": rng.choice(names),
        "w": rng.choice(WEIGHTS),
        "b": rng.choice(BUFFERS),
    }
    kind = rng.choices(range(9), [8, 3, 2, 3, 2, 1, 1, 2, 1])[0]
    if kind == 0:
        names.append(f"x{len(names)}")
    text = [
        f"{names[-1]} = {rng.choice(EXPRESSIONS)}",
        f"({{x}} * {{w}}).mean().backward(retain_graph={rng.random() < 0.2})",
        f"with paddle.no_grad(): {rng.choice(WRITES)}",
        f"if {{w}}.grad is not None:\n  with paddle.no_grad(): {rng.choice(WITH_GRADIENT)}",
        f"{{w}}.clear_gradient({rng.random() < 0.7})",
        "kept.append({x})",
        "{x}.backward({y}.detach())",
        "optimizer.step()",
        f"optimizer.clear_grad({rng.random() < 0.7})",
    ][kind]
    return text.format(**fields)


def function_of(source):
    scope = {"paddle": paddle, "F": F}
    exec(source, scope)
    return scope["step"]


def new_state(seed):
    rng = np.random.RandomState(seed)
    state = [paddle.create_parameter([SIDE, SIDE], "float32") for _ in WEIGHTS]
    state += [paddle.empty([SIDE, SIDE]) for _ in BUFFERS]
    for tensor in state:
        tensor.set_value(rng.randn(SIDE, SIDE).astype("float32"))
    weights, clip = state[: len(WEIGHTS)], paddle.nn.ClipGradByGlobalNorm(0.5)
    optimizer = paddle.optimizer.Momentum(0.1, parameters=weights, grad_clip=clip)
    sum(weights).sum().backward()
    optimizer.step()  # The first is not captured.
    optimizer.clear_grad(seed % 2 == 0)
    return [*state, paddle.arange(SIDE, dtype="float32") * 3, paddle.arange(SIDE) // 2, optimizer]


def random_step(seed):
    """The source of a function that eager can run again and again."""
    rng, names = random.Random(seed), WEIGHTS + BUFFERS
    header = f"def step({', '.join(names)}, ramp, ids, optimizer):\n kept = []\n"
    body = ""
    for _ in range(rng.randint(6, 22)):
        longer_names = list(names)
        lines = random_statement(rng, longer_names).split("\n")
        longer = body + "".join(f" {line}\n" for line in lines)
        step, state = function_of(f"{header}{longer} return kept"), new_state(seed)
        try:
            for _ in range(CALLS):
                step(*state)
        except (RuntimeError, SystemError, ValueError, OSError):
            continue
        names, body = longer_names, longer
    return f"{header}{body} return kept"


def describe(tensor):
    if tensor is None or not tensor._is_initialized():
        return None
    return tensor.numpy(), tensor.stop_gradient


def observe(run, seeds):
    """For each step, all that the calls return and leave behind."""
    states, results = [new_state(seed) for seed in seeds], []
    seen = [[] for _ in seeds]
    paddle.seed(0)
    for _ in range(CALLS):
        results.append(run(states))
        for i, (*state, _) in enumerate(states):
            earlier = [x for kept in results for x in kept[i]]
            seen[i] += map(describe, [*state, *(x.grad for x in state), *earlier])
            seen[i].append(([x.inplace_version for x in state], True))
    return seen, paddle.rand([1]).item()


@pytest.mark.parametrize("backend", ["replay", "native"])
@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_steps(batch, backend, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", backend)
    monkeypatch.setenv("SOTD_WAIT", "1")
    sotd.reset()
    seeds = range(batch * STEPS_PER_BATCH, (batch + 1) * STEPS_PER_BATCH)
    sources = [random_step(seed) for seed in seeds]
    steps = [function_of(source) for source in sources]

    def run_all(states):
        return [step(*state) for step, state in zip(steps, states, strict=True)]

    (wanted, wanted_draw), (seen, draw) = (
        observe(f, seeds) for f in (run_all, sotd.to_static(run_all))
    )
    tolerance = 1e-4 if backend == "native" else 0
    for source, wants, gots in zip(sources, wanted, seen, strict=True):
        for want, got in zip(wants, gots, strict=True):
            assert (want is None) == (got is None), source
            if want is not None:
                np.testing.assert_allclose(got[0], want[0], tolerance, tolerance, err_msg=source)
                assert got[1] == want[1], source
    assert draw == wanted_draw
    stats = sotd.stats()
    assert stats.fallbacks == 0
    assert (stats.native_ops > stats.captured_ops / 3) == (backend == "native")
