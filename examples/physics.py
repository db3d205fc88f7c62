"""A physics-informed network. It solves u'' = -sin x with u(0) = u(pi) = 0, so u is sin x.

To see how long plain Paddle takes, run it with SOTD_DISABLE=1.
"""

import math
import time

import paddle
from paddle import nn

import sotd

STEPS = 1500


def slope(y: paddle.Tensor, x: paddle.Tensor) -> paddle.Tensor:
    return paddle.grad(y, x, create_graph=True)[0]


def main() -> None:
    paddle.seed(0)
    net = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
    optimizer = paddle.optimizer.Adam(3e-3, parameters=net.parameters())
    inside = paddle.linspace(0, math.pi, 256).unsqueeze(1)
    inside.stop_gradient = False
    ends = paddle.to_tensor([[0], [math.pi]])

    def step() -> paddle.Tensor:
        curvature = slope(slope(net(inside), inside), inside)
        loss = (curvature + inside.sin()).square().mean() + net(ends).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    captured = sotd.to_static(step)
    start = time.perf_counter()
    for index in range(STEPS):
        loss = captured()
        if index % 300 == 0:
            print(f"step {index:4}: loss {loss.item():.2e}")
    seconds = time.perf_counter() - start
    error = (net(inside) - inside.sin()).abs().max().item()
    print(f"largest error {error:.4f}, after {seconds:.1f} s")


if __name__ == "__main__":
    main()
