"""`paddle.Model.fit`, with a schedule, clipping, a metric, a short last batch and evaluation."""

import json
import sys
from pathlib import Path

import paddle
from paddle import nn, optimizer

folder, is_marked, steps = Path(sys.argv[1]), sys.argv[2] == "on", int(sys.argv[3])
losses = []


class Record(paddle.callbacks.Callback):
    def on_train_batch_end(self, step, logs=None):
        losses.append(float(logs["loss"][0]))


class Digits(paddle.io.Dataset):
    def __init__(self, count):
        self.images = paddle.randn([count, 1, 16, 16]).numpy()
        self.labels = self.images[:, :, 0, :10].argmax(-1)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index], self.labels[index]


paddle.seed(0)
features = nn.Conv2D(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten()
network = nn.Sequential(*features, nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 10))
model = paddle.Model(paddle.jit.to_static(network) if is_marked else network)
update = optimizer.AdamW(
    optimizer.lr.CosineAnnealingDecay(1e-3, steps),
    parameters=model.parameters(),
    grad_clip=nn.ClipGradByGlobalNorm(1.0),
)
model.prepare(update, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
model.fit(
    Digits(16 * (steps // 2) - 3),
    Digits(16),
    batch_size=16,
    epochs=2,
    shuffle=False,
    verbose=0,
    callbacks=[Record()],
)
(folder / "losses.0.json").write_text(json.dumps(losses))
