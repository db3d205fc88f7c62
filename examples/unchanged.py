"""A Paddle script that knows nothing of sotd. Try it with `sotd run` or `sotd explain`.

It also runs on several ranks, under `sotd run -m paddle.distributed.launch`.
"""

import paddle
from paddle import nn
from paddle.jit import to_static


class Net(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.LayerNorm(64))
        self.head = nn.Linear(64, 1)

    def forward(self, x: paddle.Tensor, scale: str = "none") -> paddle.Tensor:
        features = self.body(x)
        if features.abs().max() > 100:  # Python needs the data here, so the graph breaks.
            features = features / 100
        if scale == "half":
            features = features / 2
        return self.head(paddle.tanh(features))


def main() -> None:
    paddle.seed(0)
    model = to_static(Net())
    if paddle.distributed.get_world_size() > 1:
        paddle.distributed.init_parallel_env()
        model = paddle.DataParallel(model)
    optimizer = paddle.optimizer.SGD(0.01, parameters=model.parameters())

    paddle.seed(paddle.distributed.get_rank())
    x = paddle.randn([16, 32])
    for step in range(20):
        prediction = model(x, "half" if step >= 10 else "none")
        loss = nn.functional.mse_loss(prediction, x[:, :1])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if step in (0, 19):
            print(f"loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
