"""Statements and the object model. Each sample is simulated from end to end."""

import abc
import dataclasses
import enum
import sys
from typing import NamedTuple

from tests.capture.sampling import sample

SCRATCH = "kept"


@sample((7, 2), (-7, 2), (2**70, 3), (1.5, 0.25), (True, 3))
def arithmetic(a, b):
    return a + b, a - b, a * b, a / b, a // b, a % b, a**2, -a, +a, a < b, a == b, 1 <= a < 9


@sample(([], []), ([],) * 2)
def equal_addresses(a, b):
    new = []
    return id(a) == id(b), id(a) != id(b), id(a) == id(new), id(new) == id(new)


@sample(("first",), ("second",))
def evaluated_local(name):
    first, second = 1, 2  # noqa: F841
    return eval(name)


@sample((3, 4.0), (5, 4.5), (4, 4.0), (1, float("nan")), (0, -0.0), (9, 2.0))
def extremes_of_numbers_that_vary(a, b):
    return repr((min(a, b), min(b, a), max(a, b), max(b, a), min(a, 4), max(0.0, b)))


@sample((12, 2), (-5, 1))
def bit_operators(a, b):
    a ^= 1
    return a & b, a | b, a << b, a >> b, ~a, not a, a and b, a or b


@sample(([1, 2, 3, 4, 5],), ([],))
def slices(items):
    parts = items[1:], items[::-1], items[-2::-2], items[:99], tuple(items)[1:3], "hello"[1:-1]
    items[1:3] = "xyz"
    del items[::2]
    items *= 2
    items += (9,)
    return parts


@sample(([1, 2, 3], {"a": 1}))
def star_syntax(items, table):
    first, *middle, last = [0, *items, *range(2)]
    (a, b), c = (first, middle), last
    return a, b, c, {**table, "b": 2, **{"a": 3}}, (*items, 4), {*items, 9}


def bound(a, b=2, /, c=3, *rest, d, e=5, **named):
    return a, b, c, rest, d, e, named


@sample()
def argument_binding():
    return bound(1, d=4), bound(1, 2, 3, 4, 5, d=6, a=7), bound(*[1], **{"c": 0, "d": 1, "z": 2})


@sample((3,), (0,))
def comprehensions(n):
    i = "outer"
    squares = [i * j for i in range(n) for j in range(i) if j]
    late = [lambda: i for i in range(n)]  # noqa: B023
    return i, squares, {k: k + n for k in range(n)}, {k % 2 for k in range(n)}, [f() for f in late]


@sample((5,), (2,))
def loops(n):
    trail = []
    for i in range(n):
        if i == 1:
            continue
        if i == 3:
            break
        trail.append(i)
    else:
        trail.append("all")
    while (n := n - 1) > 0:
        trail.append(n)
    return trail


@sample((4,))
def closures(n):
    total = 0

    def add(by: int = n, *, scale=2) -> int:
        nonlocal total
        total += by * scale
        return total

    def factorial(k):
        return 1 if k < 2 else k * factorial(k - 1)

    return add(), add(1, scale=1), factorial(n), add, factorial


@sample()
def globals_written_and_restored():
    global SCRATCH
    before, SCRATCH = SCRATCH, "changed"
    seen = SCRATCH, globals()["SCRATCH"]
    del SCRATCH
    globals()["SCRATCH"] = before
    return seen


@sample((3.14159, "é", [1, "a", (2,), {"k": None}]))
def formatted_strings(x, s, items):
    width = 8
    return f"{x:{width}.2f}|{s!r}|{s!a}|{items}|{x=}", "%s-%03d" % (s, 7), "{}{k}".format(1, k=s)  # noqa: UP031, UP032


def counter(limit):
    received = []
    try:
        for i in range(limit):
            received.append((yield i))
    except KeyError:
        yield "caught"
    finally:
        received.append("closed")
    return received


def delegating():
    result = yield from counter(2)
    yield from result


@sample()
def generators():
    a, b, c = counter(3), counter(3), counter(3)
    trail = [next(a), a.send("x"), a.throw(KeyError("k")), next(a, "done"), next(b), b.close()]
    c.close()
    return trail, list(delegating()), sum(i * i for i in range(4)), any(i > 1 for i in range(9))


@sample()
def generator_result():
    running = counter(1)
    next(running)
    try:
        running.send(5)
    except StopIteration as stop:
        return stop.value


class Refusal(ValueError):
    def __init__(self, what, how_often):
        super().__init__(what)
        self.how_often = how_often


def refuse(kind):
    if kind == 0:
        raise Refusal("no", 2)
    if kind == 1:
        return {}["key"]
    if kind == 2:
        return [][0]
    assert kind == 3, "odd"
    return kind.missing if kind > 9 else "fine"


@sample((0,), (1,), (2,), (3,), (4,))
def exceptions(kind):
    trail = []
    try:
        try:
            trail.append(refuse(kind))
        except Refusal as error:
            trail.append((str(error), error.how_often, sys.exc_info()[0]))
            raise
        except (KeyError, TypeError) as error:
            raise RuntimeError(str(error)) from error
        else:
            trail.append("else")
        finally:
            trail.append("finally")
    except Exception as error:
        trail.append(type(error).__name__)
    return trail


@sample()
def unbound_names():
    value = 1
    del value
    try:
        return value  # noqa: F821
    except UnboundLocalError:
        try:
            return no_such_global
        except NameError:
            return "neither"


class Recorder:
    def __init__(self, trail, swallows):
        self.trail, self.swallows = trail, swallows

    def __enter__(self):
        self.trail.append("enter")
        return self

    def __exit__(self, kind, error, traceback):
        self.trail.append(kind)
        return self.swallows


@sample(([],))
def context_managers(trail):
    for i in range(3):
        with Recorder(trail, True) as outer, Recorder(trail, False):
            if i == 0:
                continue
            if i == 1:
                raise KeyError
            return outer


class Doubling:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return self if instance is None else getattr(instance, self.name) * 2

    def __set__(self, instance, value):
        setattr(instance, self.name, value + 1)


class Base(abc.ABC):
    kind = "base"
    level = Doubling()

    def __init__(self, level):
        self.level = level

    @abc.abstractmethod
    def greet(self):
        return self.kind

    @classmethod
    def make(cls, level):
        return cls(level)

    @staticmethod
    def unit():
        return 1

    def __getattr__(self, name):
        if name.startswith("auto_"):
            return name[5:]
        raise AttributeError(name)


class Derived(Base):
    kind = "derived"

    def greet(self):
        return (lambda: self)(), super().greet(), super(Derived, self).unit()  # noqa: UP008

    @property
    def fragile(self):
        return self.nothing

    @classmethod
    def make(cls, level):
        return super().make(level + 1)


@sample((Derived(1),))
def classes(given):
    made = Derived.make(3)
    given.level, given.extra = made.level, made
    del made._level
    checks = isinstance(made, Base), isinstance(made, int | str), issubclass(Derived, (int, Base))
    return made.greet(), given.level, given.auto_x, hasattr(made, "fragile"), checks, vars(made)


class Spy:
    def __init__(self):
        object.__setattr__(self, "seen", [])

    def __getattribute__(self, name):
        if name == "secret":
            super().__getattribute__("seen").append(name)
            return 7
        return super().__getattribute__(name)


@sample((Spy(),))
def own_getattribute(spy):
    return spy.secret + Spy().secret, spy.seen


class Slotted:
    __slots__ = ("left", "right")


@sample((Slotted(),))
def slots(given):
    made = Slotted()
    made.left = given.right = [1]
    given.left = 2
    del given.left
    try:
        made.other = 1
    except AttributeError:
        return made, hasattr(made, "right"), given.right


class Money:
    def __init__(self, amount):
        self.amount = amount

    def __add__(self, other):
        return Money(self.amount + other) if isinstance(other, int) else NotImplemented

    def __radd__(self, other):
        return "reflected"

    def __lt__(self, other):
        return self.amount < other.amount

    def __len__(self):
        return self.amount

    def __getitem__(self, index):
        return range(self.amount)[index]

    def __call__(self, *values):
        return values

    def __repr__(self):
        return f"Money({self.amount})"


class Coin(Money):
    def __radd__(self, other):
        return "subclass first"


@sample()
def special_methods():
    m = Money(2)
    sums = m + 1, 1 + m, [1] + m, m + Coin(1)  # noqa: RUF005
    return sums, m > Money(1), m != Money(2), bool(Money(0)), list(m), 1 in m, m(1), f"{m}"


class Countdown:
    def __init__(self, start):
        self.left = start

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


@sample((Countdown(3),))
def own_iterators(countdown):
    return next(countdown), list(countdown), next(countdown, None)


@dataclasses.dataclass(order=True)
class Point:
    x: int
    y: int = 0
    tags: list = dataclasses.field(default_factory=list, compare=False)


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: int


class Pair(NamedTuple):
    low: int
    high: int = 9


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 5


@sample((Point(1, 2),))
def dataclass_instances(point):
    point.tags.append(Frozen(3))
    return Point(1) < point, Point(1, 2) == point, dataclasses.replace(point, y=5)


@sample((Pair(1, 2),))
def named_tuples(pair):
    low, high = pair
    return Pair(high), pair.low + low, pair._replace(high=7), pair._asdict(), pair == (1, 2)


@sample((Colour.RED, Level.HIGH), (Colour.GREEN, Level.LOW))
def enums(colour, level):
    names = {Colour.RED: "r", Colour.GREEN: "g"}
    return (
        names[colour],
        colour.name,
        colour is Colour(1),
        level + 1,
        level > Level.LOW,
        [0] * level,
    )


@sample(
    ([1, 2, 3],), ({"k": 1, "j": 2},), (Point(0, 4),), (Pair(1, 1),), (5,), ("s",), (Colour.RED,)
)
def patterns(subject):
    match subject:
        case Pair(low, high) if low == high:
            return "square"
        case [first, *rest]:
            return first, rest
        case {"k": value, **others}:
            return value, others
        case Point(0, y=y):
            return y
        case int(n) | float(n):
            return n
        case Colour.RED | None:
            return "red"
        case _:
            return "other"


@sample()
def imports():
    import os.path
    from collections import abc as containers

    return os.sep, isinstance([], containers.Sequence)


class Registry:
    count = 0


@sample()
def class_attributes():
    Registry.count += 1
    Registry.added = 5
    seen = Registry.count, Registry().added
    del Registry.added
    Registry.count -= 1
    return seen, hasattr(Registry, "added")


SHARED = [1]


@sample((SHARED, SHARED), ([1], [1]))
def aliases(a, b):
    a.append(2)
    cycle = [a]
    cycle.append(cycle)
    return a is b, len(b), cycle, {"one": a, "two": a}
