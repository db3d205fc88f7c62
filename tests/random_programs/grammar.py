"""What random programs are made of.

Every function has the same variables: tensors x and y, ints n and m, lists of ints a and b, a dict
d, a Box o, a list of tensors ts, a string s, and u, which may be unbound. A template names its
parts as <kind>. A kind can carry a change of context, as in <block+loop>. The first template of a
kind is the simplest, and shrinking tends toward it.

Every program ends: loops are bounded, a helper calls only earlier ones, and nothing doubles.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    template: str
    weight: float = 1
    needs: str = ""  # A context that must hold.
    plain: str = ""  # The template when floats stand in for tensors, if it differs.


def _each(*templates, **fields):
    return [Rule(template, **fields) for template in templates]


PARAMETERS = "x, y, n, m, a, b, d, o"

PRELUDE = """\
import contextlib
import functools
import math

LOG = []
G = 0


class Oops(Exception):
    pass


class Base:
    def scaled(self, by=2, *, plus=0):
        return (self.v * by + plus) % 101


class Box(Base):
    limit = 5

    def __init__(self, v, t):
        self.v = v
        self.t = t

    def scaled(self, by=3, *, plus=1):
        return super().scaled(by, plus=plus) - 1

    def bump(self, by):
        self.v += by
        if by % 2:
            breakgraph()
        return self.v

    @property
    def half(self):
        LOG.append("half")
        if self.v % 2:
            breakgraph()
        return self.v // 2

    @half.setter
    def half(self, value):
        self.v = value * 2 % 101

    def __getitem__(self, key):
        return self.v + key

    def __call__(self, t):
        return t + self.t


class Guard:
    def __init__(self, swallow):
        self.swallow = swallow

    def __enter__(self):
        LOG.append("enter")
        return len(LOG) % 3

    def __exit__(self, kind, error, traceback):
        LOG.append(kind and kind.__name__)
        return self.swallow


@contextlib.contextmanager
def noting(tag):
    LOG.append(tag)
    try:
        yield tag
    finally:
        LOG.append(-tag)


def broken(value):
    breakgraph()
    return value


def noted(value):
    LOG.append(value)
    return value


def total(first, *rest, scale=1, **named):
    return (first + sum(rest) + len(named)) * scale % 101
"""

_START = "global G\ns, ts, u = 'a', [x], 1\n"

# The first is the outermost. Each may call the ones that follow it.
FUNCTIONS = {
    "f": "x = x + 1\n<block>\n<block>\n<block>\nreturn <result>",
    "h0": "<block>\nreturn <tensor>",
    "h1": "<block>\nreturn <int>",
    "g0": "<block+generator>\nyield <int>\n<statement+generator>",
}


def frame(name):
    body = (_START + FUNCTIONS[name]).replace("\n", "\n    ")
    return f"def {name}({PARAMETERS}):\n    {body}"


_ARGUMENTS = "<tensor>, y, <int>, m, <list>, b, d, o"
_NAMED_ARGUMENTS = "y, x, m, <int>, b, a, o=<box>, d=d"

RULES = {
    "block": [
        Rule("<statement>", 2),
        Rule("<statement>\n<statement>", 3),
        Rule("<statement>\n<statement>\n<statement>", 1),
    ],
    "statement": [
        Rule("pass", 0.1),
        *_each("x = <tensor>", "y = <tensor>", "n = <int>", "m = <int>", weight=2.5),
        *_each("x += <tensor>", "n += <int>", "m -= <int>", "n, m = m, <int>", "x, y = y, x"),
        *_each("a = <list>", "b = a", "s = <text>", "u = <int>", "o = <box>", weight=0.6),
        *_each("del u", "n, *b = <list>", "n, m = <list>", "d = <dict>", weight=0.25),
        # Side effects.
        *_each("a.append(<int>)", "LOG.append(<int>)", "G = <int>", "G += 1", "o.v = <int>"),
        *_each("d[<key>] = <int>", "o.t = <tensor>", "ts.append(<tensor>)", "LOG.append(<any>)"),
        *_each("b[0] = <int>", "a[-1] += <int>", "o.v += <int>", "o.half = <int>", weight=0.5),
        *_each("b += (<int>, 1)", "a[1:] = [<int>]", "b.insert(1, <int>)", "a.sort()", weight=0.3),
        *_each("del d[<key>]", "del a[0]", "d.update(<dict>)", "b.reverse()", weight=0.3),
        *_each("o.extra = <int>", "del o.extra", "b.clear()", "d['p'] += 1", weight=0.2),
        Rule("x.add_(<tensor>)", 0.6, plain="x -= <tensor>"),
        Rule("y[<int> % 3] = <int>", 0.5, plain="y += <int>"),
        Rule("o.t[1:].scale_(0.5)", 0.3, plain="o.t *= 0.5"),
        # Breaks.
        Rule("breakgraph()", 3),
        Rule("print(<any>)", 1.5),
        # Control.
        Rule("if <condition>:\n    <block>", 3),
        Rule("if <condition>:\n    <block>\nelse:\n    <block>", 3),
        Rule("for m in <ints>:\n    <block+loop>", 2),
        Rule("for n in <ints>:\n    <block+loop>\nelse:\n    <statement>", 0.5),
        Rule("for n, y in enumerate(ts[:3]):\n    <block+loop>", 0.5),
        Rule("for s, m in list(d.items()):\n    <block+loop>", 0.3),
        Rule("for n in a:\n    if len(a) > 5:\n        break\n    <block+loop>", 0.5),
        Rule("k# = 0\nwhile k# < 3 and <condition>:\n    k# += 1\n    <block+loop>", 1),
        *_each(
            "if <condition>:\n    break", "if <condition>:\n    continue", weight=2, needs="loop"
        ),
        Rule("if <condition>:\n    return <result>", 0.7, needs="f"),
        Rule("if <condition>:\n    return <tensor>", 0.7, needs="h0"),
        Rule("if <condition>:\n    return <int>", 0.7, needs="h1"),
        Rule("yield <int>", 6, needs="generator"),
        Rule("yield from <ints>", 1, needs="generator"),
        Rule(
            "match <any>:\n    case 0 | 1:\n        <statement>\n    case [int(m), *_]:\n"
            "        <statement>\n    case {'p': n}:\n        <statement>\n"
            "    case Box(v=m) if m > 1:\n        <statement>",
            0.5,
        ),
        # Exceptions.
        *_each("if <condition>:\n    raise Oops(<int>)", "assert <condition>, <int>", weight=0.2),
        Rule("if <condition>:\n    raise Oops(<int>)", 4, needs="try"),
        Rule("try:\n    <block+try>\nexcept Exception:\n    <block>", 1),
        Rule("try:\n    <block+try>\nfinally:\n    <statement-loop>", 0.7),
        Rule(
            "try:\n    <block+try>\nexcept Oops as e#:\n    m = e#.args[0]\n    <statement>\n"
            "except (LookupError, ArithmeticError):\n    <statement>\nelse:\n    <statement>",
            1,
        ),
        Rule("try:\n    <block+try>\nexcept Oops:\n    <statement>\n    raise", 0.2),
        Rule("with Guard(<condition>) as m:\n    <block+try>", 1),
        Rule("with noting(<int>):\n    <block>", 0.5),
        Rule("with paddle.no_grad():\n    <block>", 0.3, plain="with Guard(0):\n    <block>"),
        # Closures.
        Rule(
            "def c#(k=<int>):\n    global G\n    nonlocal x, y, n, m, a, b, d, o, s, u\n"
            "    <block-loop-generator>\n    return k\n<statement>\nLOG.append(c#() == 1)",
            1.2,
        ),
        Rule("c# = [lambda: k + n for k in range(2)]\n<statement>\nm = c#[0]()", 0.3),
    ],
    "int": [
        Rule("1"),
        *_each("n", "m", weight=5),
        *_each("0", "2", "-3", "G", "o.v", "len(a)", "o.limit"),
        *_each("u", "b[0]", "a[-1]", "d['p']", "o.half", "len(LOG)", "len(s)", weight=0.4),
        *_each("(<int> + <int>)", "(<int> - <int>)", "(<int> * <int> % 11)", weight=1.5),
        *_each("(<int> // <int>)", "(<int> & <int>)", "-<int>", "(<int> or <int>)", weight=0.3),
        *_each("(<int> if <condition> else <int>)", "broken(<int>)", "noted(<int>)"),
        *_each("min(<int>, <int>)", "abs(<int>)", "sum(<ints>)", "len(<list>)", weight=0.5),
        *_each("d.get(<key>, <int>)", "d.pop(<key>, 0)", "d.setdefault(<key>, 4)", weight=0.4),
        *_each("o.scaled(<int>, plus=<int>)", "o.bump(<int>)", "<box>.v", "o[<int>]", weight=0.6),
        *_each("total(<int>, *<list>, scale=<int>)", "total(<int>, **<dict>)", weight=0.4),
        *_each("(lambda k, j=<int>: k + j + n)(<int>)", "int(<condition>)", weight=0.4),
        *_each("a.pop()", "getattr(o, 'extra', 7)", "math.floor(<int> / 2)", weight=0.2),
        *_each("next(iter(<ints>), 5)", "functools.partial(total, <int>)(<int>)", weight=0.2),
        *_each(f"h1({_ARGUMENTS})", f"h1({_NAMED_ARGUMENTS})", needs="calls h1"),
        Rule("int(<tensor>.sum() > 0)", 0.5, plain="int(<tensor> > 0)"),
        Rule("<tensor>.shape[0]", 0.3, plain="3"),
    ],
    "tensor": [
        Rule("x", 6),
        Rule("y", 5),
        *_each("o.t", "ts[-1]"),
        *_each("(<tensor> + <tensor>)", "(<tensor> - <int>)", "(<tensor> * 0.5)", weight=2),
        *_each("(-<tensor>)", "(<int> % 3 * <tensor>)", "broken(<tensor>)", "o(<tensor>)"),
        *_each("(<tensor> if <condition> else <tensor>)", "sum(t for t in [x, <tensor>])"),
        Rule("paddle.tanh(<tensor>)", plain="math.tanh(<tensor>)"),
        Rule("(<tensor> - <tensor>.mean())", 0.5, plain="(<tensor> / 4)"),
        Rule("<tensor>.reshape([3])", 0.5, plain="abs(<tensor>)"),
        Rule("<tensor>.clip(min=-1, max=2)", 0.5, plain="max(<tensor>, -1.0)"),
        *_each(f"h0({_ARGUMENTS})", f"h0({_NAMED_ARGUMENTS})", weight=1.5, needs="calls h0"),
    ],
    "condition": [
        Rule("True", 0.2),
        *_each("(n > 1)", "(m % 2 == 0)", "(<int> < <int>)", "(<int> != <int>)", weight=2),
        *_each("(a is b)", "(x is y)", "bool(<list>)", "(<key> in d)", "(<int> in a)", weight=0.5),
        *_each("(not <condition>)", "(<condition> and <condition>)", "(0 <= <int> < 3)"),
        *_each("(<condition> or <condition>)", "(d.get(<key>) is None)", weight=0.5),
        *_each("any(k > n for k in <ints>)", "isinstance(<any>, (int, list))", weight=0.3),
        Rule("(x.sum() > 0)", 2, plain="(x > 0)"),
        Rule("(<tensor>[0] < <int>)", 2, plain="(<tensor> < <int>)"),
    ],
    "list": [
        *_each("a", "b", weight=3),
        *_each("[]", "[<int>, <int>]", "a[1:]", "[*b[:3], <int>]", "sorted(<ints>)", "broken(b)"),
        *_each("[<int> + k for k in <ints>]", "[n for n in <ints> if <condition>]"),
        Rule("list(d.values())", 0.5),
    ],
    "ints": [
        Rule("range(2)", 2),
        *_each("range(<int> % 4)", "<list>[:3]", "(<int>, <int>)", weight=2),
        *_each("(k + <int> for k in range(2))", "reversed(b[:3])", "map(noted, a[:2])", weight=0.5),
        Rule(f"g0({_ARGUMENTS})", 2, needs="calls g0"),
    ],
    "dict": _each("d", "{'p': <int>, 'q': 2}", "{**d, <key>: <int>}", "{k: <int> for k in 'pr'}"),
    "key": _each("'p'", "'q'", "'r'", "s"),
    "text": _each("'p'", "f'{m!r}:{n:>3}'", "str(<int>)", "s[:2].upper()", "'%d' % <int>"),
    "box": _each("o", "Box(<int>, <tensor>)", "broken(o)"),
    "any": _each("n", "<int>", "<list>", "<text>", "<dict>", "(<int>, s)"),
    "result": _each(
        "x",
        "<tensor>, <int>",
        "[x, y, n, m, s]",
        "{'x': <tensor>, 'a': <list>, 'b': b, 'ts': ts}",
        "x, y, a, <box>, <dict>",
    ),
}
