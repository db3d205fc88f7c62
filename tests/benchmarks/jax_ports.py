"""The trained models of workloads.py in JAX. Each gives (function, input).

A function takes a `Forward` and the input. Images are NHWC, the layout of XLA's CPU kernels.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from shapes import HEADS, LAYERS, LENGTH, MOBILE_BLOCKS, WIDTH

SMALL_SIDE = 8

random = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, "float32")


class Forward:
    """One pass in training mode. It hands out weights and buffers in the order of their use.

    Those that it was not given, it makes. So a first pass initializes the model.
    """

    def __init__(self, key: Array, weights: Iterable[Array] = (), buffers: Iterable[Array] = ()):
        self.key, self.weights, self.buffers = key, [], []
        self._weights: Iterator[Array] = iter(weights)
        self._buffers: Iterator[Array] = iter(buffers)

    def weight(self, *shape: int, fill: float | None = None) -> Array:
        if (weight := next(self._weights, None)) is None:
            if fill is None:
                weight = normal(*shape) / math.sqrt(math.prod(shape[:-1]))
            else:
                weight = np.full(shape, fill, "float32")
        self.weights.append(weight)
        return weight

    def buffer(self, *shape: int, update: Callable[[Array], Array] | None = None) -> Array:
        if (buffer := next(self._buffers, None)) is None:
            buffer = random.random(shape, "float32")
        elif update:
            buffer = update(buffer)
        self.buffers.append(buffer)
        return buffer

    def dropout(self, x: Array, rate: float) -> Array:
        self.key, key = jax.random.split(self.key)
        return jnp.where(jax.random.bernoulli(key, 1 - rate, x.shape), x / (1 - rate), 0)


def linear(net: Forward, x: Array, outputs: int, bias: bool = True) -> Array:
    y = x @ net.weight(x.shape[-1], outputs)
    return y + net.weight(outputs, fill=0) if bias else y


def affine(net: Forward, x: Array) -> Array:
    return x * net.weight(x.shape[-1], fill=1) + net.weight(x.shape[-1], fill=0)


def layer_norm(net: Forward, x: Array) -> Array:
    return affine(net, jax.nn.standardize(x, epsilon=1e-5))


def rms_norm(net: Forward, x: Array) -> Array:
    scale = lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)
    return x * scale * net.weight(x.shape[-1], fill=1)


def batch_norm(net: Forward, x: Array, momentum: float = 0.9, epsilon: float = 1e-5) -> Array:
    mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
    net.buffer(*mean.shape, update=lambda old: momentum * old + (1 - momentum) * mean)
    net.buffer(*mean.shape, update=lambda old: momentum * old + (1 - momentum) * variance)
    return affine(net, (x - mean) * lax.rsqrt(variance + epsilon))


def mlp(net: Forward, x: Array) -> Array:
    for _ in range(8):
        x = jax.nn.relu(linear(net, x, 64))
    return x


def lstm(net: Forward, x: Array) -> Array:
    batch, _, width = x.shape
    from_input, input_bias = net.weight(width, 4 * width), net.weight(4 * width, fill=0)
    from_state, state_bias = net.weight(width, 4 * width), net.weight(4 * width, fill=0)

    def advance(carry: tuple[Array, Array], token: Array) -> tuple[tuple[Array, Array], None]:
        state, cell = carry
        gates = (token @ from_input + input_bias) + (state @ from_state + state_bias)
        take, keep, new, show = jnp.split(gates, 4, -1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(take) * jnp.tanh(new)
        return (jax.nn.sigmoid(show) * jnp.tanh(cell), cell), None

    zeros = jnp.zeros((batch, width))
    (state, _), _ = lax.scan(advance, (zeros, zeros), x.swapaxes(0, 1), unroll=True)
    return state


def project(net: Forward, x: Array, heads: int, bias: bool) -> list[Array]:
    """Queries, keys and values, each as (batch, head, token, channel)."""
    projections = (linear(net, x, x.shape[-1], bias) for _ in range(3))
    return [each.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for each in projections]


def attention(q: Array, k: Array) -> Array:
    return jax.nn.softmax(q @ k.mT * q.shape[-1] ** -0.5)


def join_heads(x: Array) -> Array:
    return lax.collapse(x.swapaxes(1, 2), 2)


def rotate(x: Array, cos: Array, sin: Array) -> Array:
    first, second = jnp.split(x, 2, -1)
    return x * cos + jnp.concatenate([-second, first], -1) * sin


def decoder(net: Forward, x: Array) -> Array:
    width = x.shape[-1]
    for _ in range(4):
        q, k, v = project(net, rms_norm(net, x), heads=4, bias=False)
        angles = net.buffer(*q.shape[2:]), net.buffer(*q.shape[2:])
        mixed = attention(rotate(q, *angles), rotate(k, *angles)) @ v
        x += linear(net, join_heads(mixed), width, bias=False)
        y = rms_norm(net, x)
        gate, up = (linear(net, y, 2 * width, bias=False) for _ in range(2))
        x += linear(net, jax.nn.silu(gate) * up, width, bias=False)
    return x


def encoder(net: Forward, x: Array, heads: int = 4, layers: int = 4) -> Array:
    width = x.shape[-1]
    for _ in range(layers):
        q, k, v = project(net, x, heads, bias=True)
        mixed = net.dropout(attention(q, k), 0.1) @ v
        x = layer_norm(net, x + net.dropout(linear(net, join_heads(mixed), width), 0.1))
        hidden = net.dropout(jax.nn.gelu(linear(net, x, 4 * width), approximate=False), 0.1)
        x = layer_norm(net, x + net.dropout(linear(net, hidden, width), 0.1))
    return x


def bert(net: Forward, ids: Array) -> Array:
    words, places = net.weight(30522, WIDTH), net.weight(512, WIDTH)
    x = layer_norm(net, jnp.take(words, ids, 0) + places[: ids.shape[1]])
    return jnp.tanh(linear(net, encoder(net, net.dropout(x, 0.1), HEADS, LAYERS)[:, 0], WIDTH))


def taps(x: Array, kernel: int, stride: int) -> Iterator[Array]:
    """The shifted image that each place of a filter sees."""
    (batch, height, width, channels), border = x.shape, (kernel // 2, kernel // 2)
    padded = jnp.pad(x, ((0, 0), border, border, (0, 0)))
    for row, column in np.ndindex(kernel, kernel):
        end = batch, row + height, column + width, channels
        yield lax.slice(padded, (0, row, column, 0), end, (1, stride, stride, 1))


def convolve(net: Forward, x: Array, outputs: int, kernel: int, stride: int = 1) -> Array:
    """For a 1 x 1 filter or a small image, a product is faster than XLA's convolution on a CPU."""
    if kernel == 1 or x.shape[1] <= SMALL_SIDE:
        patches = jnp.concatenate(list(taps(x, kernel, stride)), -1)
        y = linear(net, lax.collapse(patches, 0, 3), outputs, bias=False)
        return y.reshape(*patches.shape[:3], outputs)
    filters = net.weight(kernel, kernel, x.shape[-1], outputs)
    padding, layouts = [(kernel // 2, kernel // 2)] * 2, ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, filters, (stride, stride), padding, None, None, layouts)


def convolve_depthwise(net: Forward, x: Array, kernel: int, stride: int) -> Array:
    """XLA's grouped convolution is far slower on a CPU."""
    filters = net.weight(kernel * kernel, x.shape[-1])
    return sum(tap * filters[index] for index, tap in enumerate(taps(x, kernel, stride)))


def resnet(net: Forward, x: Array, depths: tuple[int, ...], expansion: int) -> Array:
    def layer(x: Array, outputs: int, kernel: int, stride: int = 1) -> Array:
        return batch_norm(net, convolve(net, x, outputs, kernel, stride))

    x, padding = jax.nn.relu(layer(x, 64, 7, 2)), ((0, 0), (1, 1), (1, 1), (0, 0))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    for stage, depth in enumerate(depths):
        inner, outer = 64 << stage, (64 << stage) * expansion
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            y = x if expansion == 1 else jax.nn.relu(layer(x, inner, 1))
            y = layer(jax.nn.relu(layer(y, inner, 3, stride)), outer, 3 if expansion == 1 else 1)
            x = jax.nn.relu(y + (x if x.shape[-1] == outer else layer(x, outer, 1, stride)))
    return linear(net, x.mean((1, 2)), 1000)


def mobilenet(net: Forward, x: Array) -> Array:
    norm = functools.partial(batch_norm, net, momentum=0.99, epsilon=1e-3)
    x = jax.nn.hard_swish(norm(convolve(net, x, 16, 3, 2)))
    for index, (kernel, inner, squeezed, outer, stride) in enumerate(MOBILE_BLOCKS):
        then = jax.nn.relu if index < 3 else jax.nn.hard_swish
        y = x if x.shape[-1] == inner else then(norm(convolve(net, x, inner, 1)))
        y = then(norm(convolve_depthwise(net, y, kernel, stride)))
        if squeezed:
            summary = jax.nn.relu(linear(net, y.mean((1, 2)), squeezed))
            y *= jax.nn.hard_sigmoid(linear(net, summary, inner))[:, None, None]
        y = norm(convolve(net, y, outer, 1))
        x = x + y if x.shape == y.shape else y
    x = jax.nn.hard_swish(norm(convolve(net, x, 576, 1))).mean((1, 2))
    return linear(net, net.dropout(jax.nn.hard_swish(linear(net, x, 1024)), 0.2), 1000)


MODELS = {
    "mlp": lambda: (mlp, normal(16, 64)),
    "lstm_cell": lambda: (lstm, normal(8, 16, 64)),
    "decoder_token": lambda: (decoder, normal(1, 1, 128)),
    "decoder": lambda: (decoder, normal(4, 64, 128)),
    "encoder": lambda: (encoder, normal(4, 64, 128)),
    "resnet18": lambda: (
        functools.partial(resnet, depths=(2, 2, 2, 2), expansion=1),
        normal(4, 64, 64, 3),
    ),
    "mobilenet_v3": lambda: (mobilenet, normal(4, 96, 96, 3)),
    "resnet50": lambda: (
        functools.partial(resnet, depths=(3, 4, 6, 3), expansion=4),
        normal(8, 224, 224, 3),
    ),
    "bert_base": lambda: (bert, random.integers(30522, size=(4, LENGTH), dtype="int32")),
}
