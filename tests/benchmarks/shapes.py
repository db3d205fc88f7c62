"""The sizes that the models' ports share."""

# Of BERT-base and GPT-2 small.
WIDTH, HEADS, LAYERS, LENGTH = 768, 12, 12, 128

# Of MobileNetV3-small: kernel, inner channels, squeezed channels, output channels and stride.
MOBILE_BLOCKS = (
    *((3, 16, 8, 16, 2), (3, 72, 0, 24, 2), (3, 88, 0, 24, 1), (5, 96, 24, 40, 2)),
    *((5, 240, 64, 40, 1), (5, 240, 64, 40, 1), (5, 120, 32, 48, 1), (5, 144, 40, 48, 1)),
    *((5, 288, 72, 96, 2), (5, 576, 144, 96, 1), (5, 576, 144, 96, 1)),
)
