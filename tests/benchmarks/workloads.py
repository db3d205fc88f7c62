"""The speed workloads, and three at full size. torch_ports.py and jax_ports.py follow them."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "zoo"))

import paddle
import paddle.nn.functional as F
import speed
from common import Case, Zoo
from paddle import nn
from shapes import HEADS, LAYERS, LENGTH, WIDTH

FULL_SIZE = Zoo()


class Bert(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(30522, WIDTH), nn.Embedding(512, WIDTH)
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(0.1)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu")
        self.encoder, self.pooler = nn.TransformerEncoder(layer, LAYERS), nn.Linear(WIDTH, WIDTH)

    def forward(self, ids):
        x = self.norm(self.words(ids) + self.places(paddle.arange(ids.shape[1])))
        return paddle.tanh(self.pooler(self.encoder(self.dropout(x))[:, 0]))


class Gpt2Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x, keys, values):
        q, k, v = self.qkv(self.attention_norm(x)).reshape([1, 3, HEADS, 1, -1]).unbind(1)
        keys, values = paddle.concat([keys, k], 2), paddle.concat([values, v], 2)
        scores = paddle.matmul(q, keys, transpose_y=True) * q.shape[-1] ** -0.5
        x = x + self.out((F.softmax(scores, -1) @ values).reshape(x.shape))
        return x + self.down(F.gelu(self.up(self.mlp_norm(x)), True)), (keys, values)


class Gpt2Step(nn.Layer):
    """Decodes one token after those in its cache."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50257, WIDTH), nn.Embedding(1024, WIDTH)
        self.blocks = nn.LayerList(Gpt2Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, token, cache):
        x, grown = self.words(token) + self.places.weight[cache[0][0].shape[2]], []
        for block, past in zip(self.blocks, cache, strict=True):
            x, present = block(x, *past)
            grown.append(present)
        return paddle.matmul(self.norm(x), self.words.weight, transpose_y=True), grown


@FULL_SIZE.add
def resnet50():
    return Case(paddle.vision.models.resnet50(), (paddle.randn([8, 3, 224, 224]),))


@FULL_SIZE.add
def bert_base():
    return Case(Bert(), (paddle.randint(0, 30522, [4, LENGTH]),))


@FULL_SIZE.add
def gpt2_decode():
    shape = [1, HEADS, LENGTH - 1, WIDTH // HEADS]
    cache = [(paddle.randn(shape), paddle.randn(shape)) for _ in range(LAYERS)]
    return Case(Gpt2Step(), (paddle.randint(0, 50257, [1, 1]), cache))


MODELS = speed.MODELS | FULL_SIZE
