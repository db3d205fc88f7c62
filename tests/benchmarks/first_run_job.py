"""A whole job in plain Paddle: an image classifier, trained on images of three sizes."""

import paddle
from paddle import nn

STEPS = 150
BATCH = 8
SIDES = (64, 96, 128)

paddle.seed(0)
model = paddle.vision.models.mobilenet_v3_small(num_classes=10)
optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters(), weight_decay=1e-4)
batches = [(paddle.randn([BATCH, 3, side, side]), paddle.randint(0, 10, [BATCH])) for side in SIDES]
for step in range(STEPS):
    images, labels = batches[step % len(batches)]
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {loss.item():.3f}")
