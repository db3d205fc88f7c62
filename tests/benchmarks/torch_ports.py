"""The models of workloads.py, as PyTorch's users write them. Each gives (module, inputs)."""

import torch
import torch.nn.functional as F
from shapes import HEADS, LAYERS, LENGTH, MOBILE_BLOCKS, WIDTH
from torch import nn


class UnrolledLstm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.from_input, self.from_state = nn.Linear(width, 4 * width), nn.Linear(width, 4 * width)

    def forward(self, x):
        state = cell = torch.zeros(x.shape[0], self.from_state.in_features)
        for t in range(x.shape[1]):
            take, keep, new, show = (self.from_input(x[:, t]) + self.from_state(state)).chunk(4, -1)
            cell = keep.sigmoid() * cell + take.sigmoid() * new.tanh()
            state = show.sigmoid() * cell.tanh()
        return state


class DecoderBlock(nn.Module):
    def __init__(self, width, heads, length):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.RMSNorm(width, 1e-6), nn.RMSNorm(width, 1e-6)
        self.q, self.k, self.v, self.out = (nn.Linear(width, width, False) for _ in range(4))
        self.gate, self.up = (nn.Linear(width, 2 * width, False) for _ in range(2))
        self.down = nn.Linear(2 * width, width, False)
        self.register_buffer("cos", torch.rand(length, width // heads))
        self.register_buffer("sin", torch.rand(length, width // heads))

    def rotate(self, x):
        first, second = x.chunk(2, -1)
        return x * self.cos + torch.cat([-second, first], -1) * self.sin

    def forward(self, x):
        y = self.attention_norm(x)
        q, k, v = (
            project(y).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.q, self.k, self.v)
        )
        mixed = F.scaled_dot_product_attention(self.rotate(q), self.rotate(k), v)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        y = self.mlp_norm(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


def decoder_stack(batch, length):
    blocks = nn.Sequential(*(DecoderBlock(128, 4, length) for _ in range(4)))
    return blocks, (torch.randn(batch, length, 128),)


def encoder_stack(width, heads, layers):
    layer = nn.TransformerEncoderLayer(width, heads, 4 * width, 0.1, "gelu", batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def convolution(inputs, outputs, kernel, stride=1, groups=1, then=nn.Identity):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), then())


class Residual(nn.Module):
    def __init__(self, *body, shortcut=None):
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


def resnet(depths, expansion):
    layers, channels = [convolution(3, 64, 7, 2, then=nn.ReLU), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        inner, outer = 64 << stage, (64 << stage) * expansion
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            if expansion == 1:
                body = (
                    convolution(channels, inner, 3, stride, then=nn.ReLU),
                    convolution(inner, outer, 3),
                )
            else:
                narrow = convolution(channels, inner, 1, then=nn.ReLU)
                body = (
                    narrow,
                    convolution(inner, inner, 3, stride, then=nn.ReLU),
                    convolution(inner, outer, 1),
                )
            shortcut = None if channels == outer else convolution(channels, outer, 1, stride)
            layers += Residual(*body, shortcut=shortcut), nn.ReLU()
            channels = outer
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class SqueezeExcite(nn.Module):
    def __init__(self, channels, squeezed):
        super().__init__()
        self.squeeze, self.excite = (
            nn.Conv2d(channels, squeezed, 1),
            nn.Conv2d(squeezed, channels, 1),
        )

    def forward(self, x):
        return x * F.hardsigmoid(self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu()))


def mobilenet():
    layers, channels = [convolution(3, 16, 3, 2, then=nn.Hardswish)], 16
    for index, (kernel, inner, squeezed, outer, stride) in enumerate(MOBILE_BLOCKS):
        then = nn.ReLU if index < 3 else nn.Hardswish
        body = [convolution(channels, inner, 1, then=then)] if inner != channels else []
        body.append(convolution(inner, inner, kernel, stride, inner, then))
        body += [SqueezeExcite(inner, squeezed)] if squeezed else []
        body.append(convolution(inner, outer, 1))
        layers += [Residual(*body)] if stride == 1 and channels == outer else body
        channels = outer
    layers += convolution(96, 576, 1, then=nn.Hardswish), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    head = nn.Linear(576, 1024), nn.Hardswish(), nn.Dropout(0.2), nn.Linear(1024, 1000)
    return nn.Sequential(*layers, *head)


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(30522, WIDTH), nn.Embedding(512, WIDTH)
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(0.1)
        self.encoder, self.pooler = encoder_stack(WIDTH, HEADS, LAYERS), nn.Linear(WIDTH, WIDTH)

    def forward(self, ids):
        x = self.norm(self.words(ids) + self.places(torch.arange(ids.shape[1])))
        return self.pooler(self.encoder(self.dropout(x))[:, 0]).tanh()


class Gpt2Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x, keys, values):
        q, k, v = self.qkv(self.attention_norm(x)).view(1, 3, HEADS, 1, -1).unbind(1)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        x = x + self.out(F.scaled_dot_product_attention(q, keys, values).reshape(x.shape))
        return x + self.down(F.gelu(self.up(self.mlp_norm(x)), approximate="tanh")), (keys, values)


class Gpt2Step(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50257, WIDTH), nn.Embedding(1024, WIDTH)
        self.blocks = nn.ModuleList(Gpt2Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, token, cache):
        x, grown = self.words(token) + self.places.weight[cache[0][0].shape[2]], []
        for block, past in zip(self.blocks, cache, strict=True):
            x, present = block(x, *past)
            grown.append(present)
        return F.linear(self.norm(x), self.words.weight), grown


def channels_last(model, images):
    """For the models on which that layout is faster."""
    layout = torch.channels_last
    return model.to(memory_format=layout), (images.contiguous(memory_format=layout),)


def mlp():
    layers = (layer for _ in range(8) for layer in (nn.Linear(64, 64), nn.ReLU()))
    return nn.Sequential(*layers), (torch.randn(16, 64),)


def gpt2_decode():
    shape = 1, HEADS, LENGTH - 1, WIDTH // HEADS
    cache = [(torch.randn(shape), torch.randn(shape)) for _ in range(LAYERS)]
    return Gpt2Step(), (torch.randint(50257, (1, 1)), cache)


MODELS = {
    "mlp": mlp,
    "lstm_cell": lambda: (UnrolledLstm(64), (torch.randn(8, 16, 64),)),
    "decoder_token": lambda: decoder_stack(1, 1),
    "decoder": lambda: decoder_stack(4, 64),
    "encoder": lambda: (encoder_stack(128, 4, 4), (torch.randn(4, 64, 128),)),
    "resnet18": lambda: (resnet((2, 2, 2, 2), 1), (torch.randn(4, 3, 64, 64),)),
    "mobilenet_v3": lambda: channels_last(mobilenet(), torch.randn(4, 3, 96, 96)),
    "resnet50": lambda: channels_last(resnet((3, 4, 6, 3), 4), torch.randn(8, 3, 224, 224)),
    "bert_base": lambda: (Bert(), (torch.randint(30522, (4, LENGTH)),)),
    "gpt2_decode": gpt2_decode,
}
