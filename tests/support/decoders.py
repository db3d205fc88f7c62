"""A language model with a cache of keys and values, and loops that decode as libraries do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import paddle
from paddle import Tensor, nn
from paddle.nn import functional as F

Cache = list[tuple[Tensor, Tensor]]
NEVER = -1  # As the token that ends a text.


@dataclass(frozen=True)
class Sizes:
    vocabulary: int = 50
    positions: int = 256
    width: int = 32
    heads: int = 4
    groups: int = 4  # Of heads that share their keys and values.
    layers: int = 2
    time_axis: int = 2  # Of the cache: before or after that of the heads.


GPT2 = Sizes(50257, 1024, 768, heads=12, groups=12, layers=12)


class Block(nn.Layer):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.norms = nn.LayerList(nn.LayerNorm(width) for _ in range(2))
        self.mix = nn.Linear(width, (sizes.heads + 2 * sizes.groups) * (width // sizes.heads))
        self.merge = nn.Linear(width, width)
        self.expand, self.shrink = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(
        self, x: Tensor, past: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        heads, groups, axis = self.sizes.heads, self.sizes.groups, self.sizes.time_axis
        mixed = self.mix(self.norms[0](x)).reshape([0, 0, heads + 2 * groups, -1])
        query, *present = mixed.split([heads, groups, groups], axis=2)
        if axis == 2:
            present = [each.transpose([0, 2, 1, 3]) for each in present]
        if past is not None:
            present = [paddle.concat(pair, axis) for pair in zip(past, present, strict=True)]
        keys, values = map(self.for_each_head, present)
        query = query.transpose([0, 2, 1, 3]) * query.shape[-1] ** -0.5
        scores = paddle.matmul(query, keys, transpose_y=True)
        if past is None:
            scores += paddle.triu(paddle.full(scores.shape[-2:], -1e9), 1)
        x = x + self.merge((F.softmax(scores) @ values).transpose([0, 2, 1, 3]).flatten(2))
        x = x + self.shrink(F.gelu(self.expand(self.norms[1](x)), approximate=True))
        return x, (present[0], present[1])

    def for_each_head(self, x: Tensor) -> Tensor:
        if self.sizes.time_axis == 1:
            x = x.transpose([0, 2, 1, 3])
        batch, groups, length, size = x.shape
        if groups == self.sizes.heads:
            return x
        repeated = x[:, :, None].expand([batch, groups, self.sizes.heads // groups, length, size])
        return repeated.reshape([batch, self.sizes.heads, length, size])


class Decoder(nn.Layer):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.time_axis = sizes.time_axis
        self.words = nn.Embedding(sizes.vocabulary, sizes.width)
        self.places = nn.Embedding(sizes.positions, sizes.width)
        self.blocks = nn.LayerList(Block(sizes) for _ in range(sizes.layers))
        self.norm = nn.LayerNorm(sizes.width)
        self.eval()

    def forward(self, ids: Tensor, cache: Cache | None = None) -> tuple[Tensor, Cache]:
        """Gives the logits of the next token."""
        start = cache[0][0].shape[self.time_axis] if cache else 0
        x, grown = self.words(ids) + self.places(paddle.arange(start, start + ids.shape[1])), []
        for index, block in enumerate(self.blocks):
            x, present = block(x, cache[index] if cache else None)
            grown.append(present)
        return paddle.matmul(self.norm(x[:, -1]), self.words.weight, transpose_y=True), grown

    @paddle.no_grad()
    def generate(
        self,
        ids: Tensor,
        count: int,
        end: int | None = NEVER,
        samples: bool = False,
        watch: Callable[[Cache], None] | None = None,
    ) -> tuple[Tensor, Cache]:
        limit, latest, cache = ids.shape[1] + count, ids, None
        while ids.shape[1] < limit:
            logits, cache = self(latest, cache)
            if samples:
                latest = paddle.multinomial(F.softmax(logits))
            else:
                latest = logits.argmax(-1, keepdim=True)
            ids = paddle.concat([ids, latest], axis=1)
            if watch is not None:
                watch(cache)
            if end is not None and (latest == end).all():
                break
        return ids, cache
