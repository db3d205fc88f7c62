"""Functions that between them use every opcode of a plain function. Each takes a log and an int."""

import collections
import dataclasses
import sys
import weakref

SAMPLES = []
counter = 0


def sample(function):
    SAMPLES.append(function)
    return function


class Manager:
    def __init__(self, log, swallow=False):
        self.log, self.swallow = log, swallow

    def __enter__(self):
        self.log.append("enter")
        return self

    def __exit__(self, kind, error, traceback):
        self.log.append(kind)
        return self.swallow


class StaticManager:
    __enter__ = staticmethod(lambda: "static")
    __exit__ = classmethod(lambda cls, kind, error, traceback: kind is ZeroDivisionError)


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0

    def moved(self, by=1, *, up=0):
        return Point(self.x + by, self.y + up)

    def __matmul__(self, other):
        return self.x * other


def gather(*positional, **keywords):
    return positional, keywords


@sample
def operators(log, n):
    a = n + 3 - n * 2 // 3 % 5
    a ^= (n << 2 | n >> 1) & 15
    a **= 2
    truth = not not n  # noqa: SIM208
    return -a, +a, ~a, not a, truth, a / 4, Point(n) @ 3, n in (1, 2), n is not None


@sample
def comparisons(log, n):
    log.append((n < 1, n <= 1, n == 1, n != 1, n > 1, n >= 1, n * 0.5 < 0.6, str(n) == "1"))
    if 0 < n < 3 and n != 2:
        log.append("between")
    found = {1: "one"}.get(n)
    if found is None:
        return n and [] or "none"  # noqa: RUF021
    return found if found is not None else 0


@sample
def containers(log, n):
    items = [n, *range(n), 7]
    items[1:2] = [8, 9]
    items[0] += 1
    del items[-1]
    first, *middle, last = items
    table = {"a": n, "b": first} | {n: 1, **{"c": last}}
    del table["a"]
    first, last, n = n, first, last
    return items[::-1], items[:n], (*middle, first), table, sorted({n, last, *middle})


@sample
def strings(log, n):
    width = n + 3
    return f"{n} {n!r:>{width}} {'é'!a} {n:03}", "%s-%r" % (n, "x")  # noqa: UP031


@sample
def pending_calls(log, n):
    point = Point(n)
    point.x += 1
    return gather(
        point.moved(len(log) + 1).moved(up=max(n, abs(-2))),
        gather(1 if n else min(2, 3), *[n], key=point.moved().x),
        gather(*range(n)),
        **dict(other=str(n).upper()),  # noqa: C408
    )


@sample
def repeated_keyword(log, n):
    return gather(a=1, **{"a" if n else "b": 2})


@sample
def loops(log, n):
    for i in range(n):
        for j in "ab":
            if i == 1:
                break
            log.append((i, j))
        else:
            continue
        if n == 3:
            return "early"
    while n:
        n -= 1
    else:
        log.append("done")


@sample
def comprehensions(log, n):
    i = "outer"
    squares = [i * j for i in range(n) for j in range(2) if i != 1]
    late = [lambda: k for k in range(n)]  # noqa: B023
    nested = {k: [m + n for m in range(k)] for k in range(n)}
    return i, squares, [f() for f in late], nested, {n // k for k in range(2 - n, 2)}


@sample
def generator_expressions(log, n):
    return sum(i * n for i in range(3)), any(i == n for i in range(2)), tuple(i for i in log)


@sample
def closures(log, n):
    total = 0

    def add(amount: int = 1, *, times=2) -> int:
        nonlocal total
        total += amount * times + n
        return total

    add()
    n += 1
    total += 10
    return add(2, times=1), total, add.__qualname__, add.__annotations__


def _with_free_variables():
    shared = []

    @sample
    def free_variables(log, n):
        nonlocal shared
        shared = [n]
        log.append((lambda: (shared, log is not None))())
        return shared


_with_free_variables()


@sample
def unbound_local(log, n):
    if n:
        maybe = n
    if n == 2:
        del maybe
    return maybe


@sample
def unbound_cell(log, n):
    cell = n
    log.append((lambda: cell)())
    if n:
        del cell
    return cell


@sample
def deleted_first_argument(log, n):
    del log
    return sorted(locals()), n + 1


@sample
def visible_locals(log, n, *rest, option=5, **more):
    captured = n
    log.append((lambda: (captured, option, log is None))())
    return sorted((name, repr(value)) for name, value in locals().items())


@sample
def frame_identity(log, n):
    frame = sys._getframe()
    return frame.f_code.co_name, sys._getframe().f_lineno, frame.f_globals is globals()


@sample
def lifetime(log, n):
    point = Point(n)
    reference = weakref.ref(point)
    log.append(reference() is None)
    del point
    return reference() is None


@sample
def globals_and_imports(log, n):
    global counter
    import os.path
    from math import floor

    counter = n
    log.append(counter)
    del counter
    return os.path.join("a", "b"), floor(n / 2)


@sample
def handlers(log, n):
    try:
        try:
            log.append(6 // n)
            assert n != 1, "one"
            log.append([0, 1, 2][n])
        except ZeroDivisionError as error:
            log.append(str(error))
        else:
            log.append("else")
        finally:
            log.append("finally")
    except AssertionError:
        log.append(sys.exc_info()[0])
    return sys.exc_info()


class Faulty:
    def fail(self, *unused):
        raise KeyError

    attribute = property(fail)
    __getitem__ = fail

    def __iter__(self):
        yield self.fail()


@sample
def callees_that_raise(log, n):
    faulty = Faulty()
    try:
        if n == 0:
            faulty.fail()
        elif n == 1:
            log.append(faulty.attribute)
        elif n == 2:
            log.append(faulty[0])
        for item in faulty:
            log.append(item)
    except KeyError:
        return "caught"


@sample
def raises(log, n):
    if n == 1:
        raise KeyError(n) from ValueError("cause")
    for i in range(2):
        try:
            if i == n:
                raise LookupError
            if n == 2:
                return log.append("return")
            continue
        finally:
            log.append(i)


@sample
def managers(log, n):
    with Manager(log, swallow=n == 0) as outer, Manager(log):
        for i in range(2):
            with Manager(log):
                log.append(gather(i, divmod(6, n * (n - 1))))
                if n == 2:
                    return outer.swallow
    with StaticManager() as word:
        log.append((word, 1 // n))
    with log:
        pass


@sample
def patterns(log, n):
    subject = [Point(1, 2), [1, 2, 3], {"k": 1, "other": 2}, collections.deque("a")][n]
    match subject:
        case Point(0):
            return "origin"
        case Point(x, y=2) if x:
            return x
        case [first, _, *rest]:
            return first, rest
        case {"missing": _}:
            return "missing"
        case {"k": 1 | 2 as value, **others}:
            return value, others
    return "nothing"


@sample
def class_statement(log, n):
    class Local(Point):
        z = n

    point = Local(n)
    point.extra = 1
    del point.extra
    return point.z, Local.__qualname__


class Log(list):
    """Its samples are methods, with the log as `self`."""

    @sample
    def plain_super(self, n):
        super().append(n)
        super(Log, self).extend([n, n])  # noqa: UP008
        return super().__len__.__name__

    @sample
    def captured_super(self, n):
        super().append((lambda: len(self))())
        self = Log([n, n, n])
        return super().__len__()


def _wide():
    """More than 255 slots, constants and names, and jumps that need a prefix."""
    body = "".join(f"        v{i} = n + {i + 1000} if n else Point.a{i}\n" for i in range(300))
    namespace = {"Point": Point}
    exec(f"def wide(log, n):\n    for i in range(1):\n{body}    return v0, v299", namespace)
    return namespace["wide"]


wide = _wide()


def without_variables():
    return [len(SAMPLES), 2].pop()
