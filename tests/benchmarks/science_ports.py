"""The jobs of tests/jobs/science.py on each engine: science_ports.py ENGINE JOB

It answers as contestant.py does. The peers have no marks, so `poisson_outside` is `poisson` there.
"""

import itertools
import runpy
import sys
from pathlib import Path

from contestant import Contestant, serve, start_jax

RATE = 1e-4
POISSON, BEAM = (2, 64, 64, 64, 64, 1), (1, 32, 32, 32, 1)
POISSON_POINTS, BEAM_POINTS = 1024, 256
CRITIC = (3, 16, 4, 2, 1), (16, 32, 4, 2, 1), (32, 1, 8, 1, 0)  # The arguments of its Conv2D.
IMAGES, SLOPE, PENALTY = (16, 3, 32, 32), 0.2, 10


class Job(Contestant):
    warm_up_steps = 10  # An unmarked optimizer is captured only once it repeats.

    def __init__(self):
        super().__init__(train=True)

    def describe(self):
        return {}

    def adopt(self, _engine):
        pass


class OnPaddle(Job):
    def __init__(self, name, engine):
        import paddle

        import sotd

        super().__init__()
        if engine == "sotd":
            sotd.install()
            self.wait, self.graphs = sotd.wait, lambda: sotd.stats().graphs
        else:
            paddle.jit.to_static = lambda target: target
        step = runpy.run_path(Path(__file__).parents[1] / "jobs/science.py")[f"job_{name}"]()
        self.step = lambda: step(0)


class OnTorch(Job):
    def __init__(self, name, _engine):
        import torch

        super().__init__()
        self.versions = {"PyTorch": torch.__version__}
        torch.set_default_dtype(torch.float64 if name.endswith("float64") else torch.float32)
        self.torch = torch
        ports = {"beam": self.beam, "gradient_penalty": self.gradient_penalty}
        model, self.loss = ports.get(name, self.poisson)()
        self.weights = list(model.parameters())
        self.optimizer = torch.optim.Adam(self.weights, RATE, fused=True)

    def step(self):
        self.loss().backward(inputs=self.weights)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def network(self, widths):
        nn = self.torch.nn
        layers = [x for pair in itertools.pairwise(widths) for x in (nn.Linear(*pair), nn.Tanh())]
        return nn.Sequential(*layers[:-1])

    def slopes(self, y, *xs):
        return self.torch.autograd.grad(y, xs, self.torch.ones_like(y), create_graph=True)

    def poisson(self):
        torch, net = self.torch, self.network(POISSON)
        x, y = (torch.rand(POISSON_POINTS, 1, requires_grad=True) for _ in range(2))

        def loss():
            by_x, by_y = self.slopes(net(torch.cat([x, y], 1)), x, y)
            laplacian = self.slopes(by_x, x)[0] + self.slopes(by_y, y)[0]
            return (laplacian - x.sin() * y.sin()).square().mean()

        return net, loss

    def beam(self):
        net, x = self.network(BEAM), self.torch.rand(BEAM_POINTS, 1, requires_grad=True)

        def loss():
            y = net(x)
            for _ in range(4):
                (y,) = self.slopes(y, x)
            return (y + 1).square().mean()

        return net, loss

    def gradient_penalty(self):
        torch, nn = self.torch, self.torch.nn
        layers = [x for each in CRITIC for x in (nn.Conv2d(*each), nn.LeakyReLU(SLOPE))]
        critic, real, fake = nn.Sequential(*layers[:-1]), torch.randn(IMAGES), torch.randn(IMAGES)

        def loss():
            share = torch.rand(IMAGES[0], 1, 1, 1)
            between = (share * real + (1 - share) * fake).requires_grad_()
            norms = self.slopes(critic(between), between)[0].square().sum([1, 2, 3]).sqrt()
            return critic(fake).mean() - critic(real).mean() + PENALTY * (norms - 1).square().mean()

        return critic, loss


class OnJax(Job):
    """Its derivatives are in reverse mode, as the jobs ask."""

    def __init__(self, name, _engine):
        super().__init__()
        self.versions = start_jax()

        import jax
        import numpy as np
        import optax

        self.jax, self.random = jax, np.random.default_rng(0)
        jax.config.update("jax_enable_x64", name.endswith("float64"))
        ports = {"beam": self.beam, "gradient_penalty": self.gradient_penalty}
        weights, data, loss = ports.get(name, self.poisson)()
        weights, self.data = jax.device_put((weights, data))
        optimizer = optax.adam(RATE)
        self.state = weights, jax.jit(optimizer.init)(weights), jax.random.key(0)

        def descend(state, data):
            weights, moments, key = state
            key, drawn = jax.random.split(key) if name == "gradient_penalty" else (key, None)
            value, gradients = jax.value_and_grad(loss)(weights, drawn, *data)
            updates, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(weights, updates), moments, key), value

        self.descend = jax.jit(descend, donate_argnums=0)

    def step(self):
        self.state, loss = self.descend(self.state, self.data)
        loss.block_until_ready()

    def layer(self, *shape):
        weight = self.random.standard_normal(shape)
        return weight / (weight.size / shape[-1]) ** 0.5, self.random.standard_normal(shape[-1]) * 0

    def network(self, layers, x):
        for weight, bias in layers[:-1]:
            x = self.jax.numpy.tanh(x @ weight + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def slope(self, function, position=0):
        return self.jax.grad(lambda *xs: function(*xs).sum(), position)

    def poisson(self):
        jnp = self.jax.numpy

        def loss(layers, _key, x, y):
            def u(x, y):
                return self.network(layers, jnp.concatenate([x, y], 1))

            laplacian = sum(self.slope(self.slope(u, axis), axis)(x, y) for axis in range(2))
            return jnp.square(laplacian - jnp.sin(x) * jnp.sin(y)).mean()

        layers = list(itertools.starmap(self.layer, itertools.pairwise(POISSON)))
        return layers, tuple(self.random.random((2, POISSON_POINTS, 1))), loss

    def beam(self):
        def loss(layers, _key, x):
            def u(x):
                return self.network(layers, x)

            return ((self.slope(self.slope(self.slope(self.slope(u))))(x) + 1) ** 2).mean()

        layers = list(itertools.starmap(self.layer, itertools.pairwise(BEAM)))
        return layers, (self.random.random((BEAM_POINTS, 1)),), loss

    def gradient_penalty(self):
        jax, layouts = self.jax, ("NHWC", "HWIO", "NHWC")

        def loss(layers, key, real, fake):
            def critic(x):
                for (weight, bias), (*_, stride, border) in zip(layers, CRITIC[:-1], strict=False):
                    settings = (stride, stride), [(border, border)] * 2, None, None, layouts
                    x = jax.lax.conv_general_dilated(x, weight, *settings)
                    x = jax.nn.leaky_relu(x + bias, SLOPE)
                weight, bias = layers[-1]  # It covers the image, so a product is faster.
                return x.reshape(len(x), -1) @ weight.reshape(-1, 1) + bias

            share = jax.random.uniform(key, (IMAGES[0], 1, 1, 1))
            slopes = self.slope(critic)(share * real + (1 - share) * fake)
            norms = jax.numpy.sqrt((slopes**2).sum((1, 2, 3)))
            return critic(fake).mean() - critic(real).mean() + PENALTY * ((norms - 1) ** 2).mean()

        layers = [self.layer(size, size, inputs, outputs) for inputs, outputs, size, *_ in CRITIC]
        return (
            layers,
            tuple(self.random.standard_normal((2, *IMAGES)).transpose(0, 1, 3, 4, 2)),
            loss,
        )


def main(engine, name):
    kind = {"torch": OnTorch, "JAX": OnJax}.get(engine, OnPaddle)
    serve(lambda: kind(name, engine), engine)


if __name__ == "__main__":
    main(*sys.argv[1:])
