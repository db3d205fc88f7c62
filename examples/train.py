"""Trains a small transformer to predict the next byte of Python source, eagerly and through sotd.

The one line that uses sotd is `sotd.to_static(model)`. The rest measures it against eager Paddle.
"""

from __future__ import annotations

import argparse
import copy
import inspect
import statistics
import time

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

import sotd

BATCH = 8
LENGTH = 64
WIDTH = 128


class ByteModel(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(256, WIDTH)
        self.position = self.create_parameter([LENGTH, WIDTH])
        block = nn.TransformerEncoderLayer(
            WIDTH, 4, 4 * WIDTH, dropout=0.0, activation="gelu", normalize_before=True
        )
        self.blocks = nn.TransformerEncoder(block, 3, nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, 256)
        self.register_buffer("no_peeking", paddle.triu(paddle.full([LENGTH, LENGTH], -1e4), 1))

    def forward(self, tokens: paddle.Tensor) -> paddle.Tensor:
        return self.head(self.blocks(self.embed(tokens) + self.position, self.no_peeking))


class Trainer:
    def __init__(self, model: nn.Layer) -> None:
        self.model = model
        self.optimizer = paddle.optimizer.AdamW(2e-3, parameters=model.parameters())
        self.losses: list[float] = []
        self.milliseconds: list[float] = []

    def step(self, tokens: paddle.Tensor, following: paddle.Tensor) -> None:
        start = time.perf_counter()
        loss = F.cross_entropy(self.model(tokens), following)
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        self.milliseconds.append((time.perf_counter() - start) * 1e3)
        self.losses.append(loss.item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    steps = max(parser.parse_args().steps, 2)

    paddle.seed(0)
    model = ByteModel()
    eager = Trainer(copy.deepcopy(model))
    captured = Trainer(sotd.to_static(model))

    text = np.frombuffer(inspect.getsource(argparse).encode(), np.uint8).astype(np.int64)
    starts = np.random.default_rng(0).integers(len(text) - LENGTH, size=(steps, BATCH, 1))
    for index, rows in enumerate(text[starts + np.arange(LENGTH + 1)]):
        tokens, following = paddle.to_tensor(rows[:, :-1]), paddle.to_tensor(rows[:, 1:])
        eager.step(tokens, following)
        captured.step(tokens, following)
        if index == 0:
            start = time.perf_counter()
            sotd.wait()  # A real job would train on meanwhile; this keeps the timings apart.
            waited = (time.perf_counter() - start) * 1e3

    stats = sotd.stats()
    ours, theirs = (statistics.median(t.milliseconds[1:]) for t in (captured, eager))
    cache = "hit" if stats.remote_hits and not stats.translations else "miss"
    print(f"  cache       {cache}: {stats.translations} translated, {stats.remote_hits} served")
    print(f"  first call  {captured.milliseconds[0]:7.1f} ms, compiled {waited:.0f} ms after that")
    print(f"  step        {ours:7.1f} ms   eager {theirs:7.1f} ms   {theirs / ours:.1f}x")
    for index in 0, steps - 1:
        ours, theirs = captured.losses[index], eager.losses[index]
        print(f"  loss {index + 1:<6} {ours:7.4f}      eager {theirs:7.4f}")
    print(f"  native      {stats.native_ops} of {stats.captured_ops} captured ops")


if __name__ == "__main__":
    main()
