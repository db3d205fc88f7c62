"""`precision="bfloat16"`, through the portable form of its arithmetic."""

import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd
from sotd._backends import checking, host
from sotd.v1.plan_pb2 import Target


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    monkeypatch.setattr(host, "bfloat16", lambda: Target.EMULATED)
    checking._by_digest.clear()
    paddle.seed(0)


def error_of(function, *operands):
    wanted = paddle.matmul(*operands)
    got = function(*operands)
    assert got.dtype == wanted.dtype
    return float((got - wanted).norm() / wanted.norm())


def product(**options):
    return sotd.to_static(lambda a, b: a @ b, **options)


def operands(dtype="float32"):
    return paddle.randn([40, 50], dtype), paddle.randn([50, 60], dtype)


def test_only_the_function_that_asks_is_rounded(monkeypatch):
    assert 1e-3 < error_of(product(precision="bfloat16"), *operands()) < 1e-2
    assert error_of(product(), *operands()) < 1e-6
    assert error_of(product(precision=paddle.bfloat16), *operands("float64")) < 1e-14
    monkeypatch.setenv("SOTD_PRECISION", " BFloat16 ")
    assert error_of(product(), *operands()) > 1e-3
    monkeypatch.setenv("SOTD_PRECISION", "float32")
    assert error_of(product(precision="bfloat16"), *operands()) < 1e-6


def test_explain_says_whether_the_cpu_has_it(monkeypatch):
    rounded = sotd.explain(product(precision="bfloat16"))(*operands())
    assert "round their operands to bfloat16" in repr(rounded)
    monkeypatch.setattr(host, "bfloat16", lambda: Target.UNUSED)
    function = product(precision="bfloat16")
    assert error_of(function, *operands()) < 1e-6
    assert "this CPU has no instructions for it" in repr(sotd.explain(function)(*operands()))


def test_the_check_reports_the_error(monkeypatch):
    monkeypatch.setenv("SOTD_CHECK", "1")
    model = sotd.to_static(nn.Linear(50, 60), precision="bfloat16")
    told = r"output 0 is off by 0\.[1-4]\d% of its norm, and the gradients are off by 0\.\d\d%"
    with pytest.warns(sotd.CheckWarning, match=told):
        model(paddle.randn([40, 50]))


def classifier():
    """Tells noisy images of ten patterns apart."""
    patterns = paddle.randn([10, 3, 8, 8])
    layers = nn.Conv2D(3, 16, 3), nn.BatchNorm2D(16), nn.ReLU(), nn.Conv2D(16, 16, 3), nn.ReLU()

    def batch(count):
        labels = paddle.randint(10, shape=[count])
        return patterns[labels] + 3 * paddle.randn([count, 3, 8, 8]), labels

    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(256, 10)), batch


class LanguageModel(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(12, 32), nn.Embedding(16, 32)
        self.block = nn.TransformerEncoderLayer(32, 2, 64, 0.0, normalize_before=True)
        self.head = nn.Linear(32, 12)

    def forward(self, ids):
        future = paddle.full([16, 16], -1e4).triu(1)
        x = self.block(self.words(ids) + self.places.weight, future)
        return self.head(x).flatten(0, 1)


def language_model():
    """Each token follows from the one two places before it, but for some noise."""

    def batch(count):
        steps = (paddle.rand([count, 9, 2]) < 0.1).astype("int64") + 5
        steps[:, 0] = paddle.randint(12, shape=[count, 2])
        text = (steps.cumsum(1) % 12).flatten(1)
        return text[:, :16].contiguous(), text[:, 1:17].flatten()

    return LanguageModel(), batch


@pytest.mark.parametrize("task", [classifier, language_model])
def test_a_model_trains_to_the_same_quality(task):
    def loss_after_training(precision):
        paddle.seed(1)
        model, batch = task()
        optimizer = paddle.optimizer.Adam(4e-3, parameters=model.parameters())

        @sotd.to_static(precision=precision)
        def step(x, labels):
            F.cross_entropy(model(x), labels).backward()
            optimizer.step()
            optimizer.clear_grad()

        unseen, labels = batch(2000)
        first = float(F.cross_entropy(model(unseen), labels))
        for _ in range(300):
            step(*batch(32))
        model.eval()
        return first, float(F.cross_entropy(model(unseen), labels))

    (first, exact), (_, rounded) = map(loss_after_training, ["float32", "bfloat16"])
    print(f"{task.__name__}: from {first:.3f} to {exact:.3f}, and to {rounded:.3f} in bfloat16")
    assert exact < first / 3 and rounded != exact
    assert rounded == pytest.approx(exact, rel=0.1)
