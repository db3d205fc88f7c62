"""Full-size models as they are deployed, each with the inputs that it gets in turn."""

from dataclasses import dataclass

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.vision import models
from workloads import Bert


def unit(channels, filters, size=1, stride=1, groups=1, activation=nn.Silu):
    convolution = nn.Conv2D(channels, filters, size, stride, size // 2, 1, groups, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(filters), activation())


class CrossStage(nn.Layer):
    """Half of the channels pass through residual blocks, and half go round them."""

    def __init__(self, channels, filters, depth=1):
        super().__init__()
        half = filters // 2
        self.through, self.around = unit(channels, half), unit(channels, half)
        blocks = (nn.Sequential(unit(half, half), unit(half, half, 3)) for _ in range(depth))
        self.blocks, self.join = nn.LayerList(blocks), unit(filters, filters)

    def forward(self, x):
        y = self.through(x)
        for block in self.blocks:
            y = y + block(y)
        return self.join(paddle.concat([y, self.around(x)], 1))


class Detector(nn.Layer):
    """One stage, with a feature pyramid: the size and kind of a small YOLO."""

    def __init__(self):
        super().__init__()

        def stage(width, depth):
            return nn.Sequential(unit(width // 2, width, 3, 2), CrossStage(width, width, depth))

        first = nn.Sequential(unit(3, 32, 3, 2), stage(64, 1), stage(128, 2))
        self.stages = nn.LayerList([first, stage(256, 3), stage(512, 1)])
        self.narrow, self.pooled = unit(512, 256), unit(1024, 512)
        self.lateral = nn.LayerList([unit(512, 256), unit(256, 128)])
        self.up = nn.LayerList([CrossStage(512, 256), CrossStage(256, 128)])
        self.strided = nn.LayerList([unit(128, 128, 3, 2), unit(256, 256, 3, 2)])
        self.down = nn.LayerList([CrossStage(256, 256), CrossStage(512, 512)])
        self.heads = nn.LayerList(nn.Conv2D(width, 85, 1) for width in (128, 256, 512))

    def forward(self, x):
        features = [x]
        for stage in self.stages:
            features.append(stage(features[-1]))
        pools = [self.narrow(features[3])]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        x, coarser = self.pooled(paddle.concat(pools, 1)), []
        for i in range(2):
            coarser.append(self.lateral[i](x))
            finer = F.interpolate(coarser[i], size=features[2 - i].shape[2:])
            x = self.up[i](paddle.concat([finer, features[2 - i]], 1))
        levels = [x]
        for i in range(2):
            joined = paddle.concat([self.strided[i](levels[i]), coarser[1 - i]], 1)
            levels.append(self.down[i](joined))
        boxes = [self.heads[i](levels[i]).flatten(2) for i in range(3)]
        return F.sigmoid(paddle.concat(boxes, 2)).transpose([0, 2, 1])


class Recogniser(nn.Layer):
    """Reads a line of text: separable convolutions, attention along the line, and a CTC head."""

    def __init__(self):
        super().__init__()
        stages = [(32, 3, 1), (64, 3, 1), (64, 3, 1), (128, 3, (2, 1)), (128, 3, 1)]
        stages += [(240, 3, (1, 2)), *[(240, 5, 1)] * 4, (480, 5, (2, 1)), (480, 5, (2, 1))]
        layers, channels = [unit(3, 16, 3, 2, activation=nn.Hardswish)], 16
        for filters, size, stride in stages:
            layers.append(unit(channels, channels, size, stride, channels, nn.Hardswish))
            layers.append(unit(channels, filters, activation=nn.Hardswish))
            channels = filters
        self.backbone = nn.Sequential(*layers, nn.AvgPool2D((3, 2)), unit(channels, 120))
        layer = nn.TransformerEncoderLayer(120, 8, 240, 0.0, "gelu", normalize_before=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(120, 6625)

    def forward(self, x):
        line = self.backbone(x).squeeze(2).transpose([0, 2, 1])
        return F.softmax(self.head(self.encoder(line)))


@dataclass
class Deployed:
    model: nn.Layer
    inputs: list[paddle.Tensor]

    def __post_init__(self):
        """Fits the norms to the data. With their first statistics, values would shrink to zero."""
        for layer in self.model.sublayers():
            if isinstance(layer, nn.BatchNorm2D):
                layer._momentum = 0.0
        with paddle.no_grad():
            self.model(self.inputs[0])
        self.model.eval()

    def spec(self):
        sizes = zip(*(each.shape for each in self.inputs), strict=True)
        shape = [each[0] if len(set(each)) == 1 else None for each in sizes]
        return paddle.static.InputSpec(shape, self.inputs[0].dtype, "x")


def images(height, *widths):
    return [paddle.randn([1, 3, height, width]) for width in widths]


MODELS = {
    "resnet50": lambda: Deployed(models.resnet50(), images(224, 224)),
    "mobilenet_v2": lambda: Deployed(models.mobilenet_v2(), images(224, 224)),
    "mobilenet_v3": lambda: Deployed(models.mobilenet_v3_large(), images(224, 224)),
    "bert_1x32": lambda: Deployed(Bert(), [paddle.randint(0, 30522, [1, 32])]),
    "bert_4x128": lambda: Deployed(Bert(), [paddle.randint(0, 30522, [4, 128])]),
    "detector": lambda: Deployed(Detector(), images(416, 416)),
    "recogniser": lambda: Deployed(Recogniser(), images(48, 320, 136, 472, 208)),
}
