"""Losses against eager, on each kind of vectors."""

import itertools
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_losses(vectors):
    def likelihood(**options):
        return lambda x: F.nll_loss(x, labels, ignore_index=3, **options)

    labels, weights = tensor([0, 18, 3, 7, 7]), normal(19).abs()
    pixels = tensor(np.random.randint(0, 5, [1, 19, 1]))
    unseen = tensor([np.inf] + [1.0] * 18).detach()
    functions = {
        **{r: likelihood(reduction=r) for r in ("none", "sum", "mean")},
        **{f"weighted {r}": likelihood(reduction=r, weight=weights) for r in ("none", "mean")},
        "all ignored": lambda x: F.nll_loss(x, labels * 0, ignore_index=0),
        "ignored weight": lambda x: F.nll_loss(x, labels, unseen, ignore_index=0),
        "of images": lambda x: F.nll_loss(x[None, :, :, None], pixels, reduction="none"),
        "smoothed": lambda x: (F.label_smooth(x), F.cross_entropy(x, labels, label_smoothing=0.1)),
        "ignored logits": lambda x: paddle._C_ops.sigmoid_cross_entropy_with_logits(
            x, x.detach() * 2, None, False, -1
        ),
    }
    pairs = np.array(list(itertools.product([0, 1e-3, 0.3, 0.999], [0, 0.4, 1]))).T
    binary = partial(F.binary_cross_entropy, reduction="none")
    padded = partial(F.binary_cross_entropy_with_logits, reduction="none")
    check_native(
        *(Case(name, f, normal(5, 19)) for name, f in functions.items()),
        Case("binary", binary, tensor(pairs[0, 3:]), tensor(pairs[1, 3:])),
        Case("padded", padded, tensor([np.nan, np.inf, 1]), tensor([-100.0, -100, 0]).detach()),
        Case("binary at edges", binary, tensor([0, 0, 1, 1.0]), tensor([0, 0.4, 0.4, 1])),
        vectors=vectors,
    )
