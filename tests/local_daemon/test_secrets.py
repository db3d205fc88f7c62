"""What a worker sends, and what the daemon keeps, holds no string that the call does not use."""

import base64

import pytest

ENVIRONMENT = {"MADE_UP_TOKEN": "hush-of-the-environment", "MADE_UP_MODE": "mode-is-read"}

RECORDING = """
import base64, collections, dataclasses, functools, types

def secret(place):
    return "-".join(["hush", place])  # A literal would go with its code.

def report_sent(calls):
    with recorded_translations() as conversations:
        calls()
    sent = b"".join(request for requests in conversations for request in requests)
    report(sent=base64.b64encode(sent).decode())
"""

MODEL = """
import paddle, sotd.psdb

TOKEN = secret("global")

@dataclasses.dataclass(slots=True)
class Login:
    password: str

def logger_with(key):
    def log(x, password=secret("default"), *, other=secret("keyword").encode()):
        return x + 1 if x.ndim else (key, password, other, TOKEN)
    return log

class Model(paddle.nn.Layer):
    owner = secret("class")

    def __init__(self):
        super().__init__()
        self.linear, self.log = paddle.nn.Linear(4, 4), logger_with(secret("cell"))
        # Paddle's own code, which the call runs, mentions attributes with these names.
        self.name, self.login = secret("attribute"), Login(secret("slot"))
        self.options = types.SimpleNamespace(scale=2, dtype=secret("namespace"))
        self.config = {
            "act": "-".join(["act", "is", "read"]),
            "data": secret("value"),
            secret("key"): 1,
            "nested": [(secret("item"), secret("bytes").encode())],
            "members": {secret("member")},
            "queue": collections.deque([secret("deque")]),
            "bound": functools.partial(print, secret("partial")),
            "copy": dict(os.environ),
        }

    def forward(self, x, passed_on, unused):
        with paddle.amp.auto_cast():
            x = paddle.einsum("ij,kj->ik", self.linear(x), x)
        sotd.psdb.breakgraph()  # What the frame holds at a break makes the roots of the rest.
        if "missing" in self.config or not self.login or "MADE_UP_UNSET" in os.environ:
            return self.owner, self.name
        scale = self.options.scale * len(self.config["act"] + os.environ["MADE_UP_MODE"])
        return self.log(x * scale), passed_on

def calls():
    model, x = Model(), paddle.rand([4, 4])
    captured = sotd.to_static(model.forward)
    for step in "ab":
        arguments = x, secret("argument" + step), {"token": secret("unused")}
        (got, token), (want, _) = captured(*arguments), model(*arguments)
        assert_same(got, want)
        assert token == arguments[1]

report_sent(calls)
"""


def test_only_what_is_read_leaves_the_worker(home):
    report = home.run(RECORDING + MODEL, SOTD_BACKEND="replay", **ENVIRONMENT)
    assert (report["translations"], report["fallbacks"]) == (2, 0)
    home.sotd("stop")
    files = [path for path in home.path.rglob("*") if path.is_file()]  # The store and the log.
    for data in base64.b64decode(report["sent"]), b"".join(path.read_bytes() for path in files):
        assert b"act-is-read" in data
        assert b"mode-is-read" in data
        for private in b"hush-", b"MADE_UP_TOKEN", b"PYTHONPATH":
            assert private not in data


@pytest.mark.parametrize(
    ("expression", "breaks"),
    [
        ("sum(len(os.getenv(f'MADE_UP_{i}')) for i in range(50))", False),
        ("sum(len(os.environ[k]) for k in os.environ if k[8:].isdigit())", True),
        ("len(os.environ.copy()['MADE_UP_7'])", True),
        ("sum(len(v) for k, v in os.environ.items() if k.endswith('7'))", True),
    ],
    ids=["by name", "in a loop", "of a copy", "by items"],
)
def test_reading_many_variables_sends_no_other(home, expression, breaks):
    body = f"""
def function(): return {expression}

def calls():
    captured = sotd.to_static(function, allow_breaks={breaks})
    for _ in range(40):
        assert_same(captured(), function())

report_sent(calls)
"""
    variables = {f"MADE_UP_{i}": f"value {i}" for i in range(50)} | ENVIRONMENT
    report = home.run(RECORDING + body, **variables)
    assert b"hush-" not in base64.b64decode(report["sent"])
    assert report["translations"] < 10


def test_keys_that_are_withheld_are_found_without_asking(home):
    body = """
def function(table, count):
    return sum(table.get("k" + str(i), 100) for i in range(count))

def calls():
    table = {f"k{i}": i for i in range(0, 200, 2)} | {secret("key"): 0}
    assert sotd.to_static(function, allow_breaks=False)(table, 200) == function(table, 200)

report_sent(calls)
"""
    report = home.run(RECORDING + body)
    assert report["round_trips"] < 20
    assert b"hush-" not in base64.b64decode(report["sent"])


@pytest.mark.parametrize(
    ("size", "wanted"),
    [(200, "range(100)"), (1000, "range(0, 1000, 2)"), (1000, "range(700, 1000)")],
    ids=["of a small dict", "scattered over a large one", "in a run to its end"],
)
def test_reading_many_strings_sends_no_other(home, size, wanted):
    body = f"""
def function(table):
    return sum(len(table["k" + str(i)]) for i in {wanted})

table = {{f"k{{i}}": f"value {{i}}" for i in range({size})}} | {{"k101": secret("neighbour")}}
captured = sotd.to_static(function, allow_breaks=False)
report_sent(lambda: assert_same(captured(table), function(table)))
"""
    assert b"hush-" not in base64.b64decode(home.run(RECORDING + body)["sent"])
