"""Built-in types and the standard library. Each sample is simulated from end to end."""

import collections
import contextlib
import copy
import functools
import itertools
import math
import operator
import types
import warnings

from sotd import psdb
from tests.capture.language import Point
from tests.capture.sampling import sample


@sample(([3, 1, 2, 1],))
def list_methods(items):
    items.insert(-1, 9)
    items.remove(1)
    items.extend(x for x in (5, 4))
    seen = items.pop(), items.pop(0), items.index(9), items.count(1), items.copy(), items < [2]
    items.sort(reverse=True)
    items.reverse()
    return seen


@sample(({"a": 1, "b": 2, 3: "c"},))
def dict_methods(table):
    table["a"] = table.pop("a") + table.setdefault("z", 4)
    table.update([("q", 0)], r=1)
    del table[3.0]
    table |= {(1, 2): None}
    seen = list(table.items()), table.get("none", 0), "b" in table.keys(), table.popitem()  # noqa: SIM118
    return seen, dict.fromkeys("ab", 0), table | {"n": 1}, table == dict(table), table.values()


@sample(({1, 2, 3}, {"a", "b"}))
def set_methods(numbers, words):
    numbers.add(4)
    numbers.discard(1)
    words -= {"a"}
    other = frozenset([2, 9])
    algebra = numbers & other, other | numbers, numbers ^ other, numbers.difference([2])
    return algebra, numbers >= {2}, sorted(numbers), 4 in numbers, 4 in {1, 4}, list(words)


@sample(({"alpha", "beta", "gamma"}, {"delta": 1}))
def a_set_whose_order_cannot_show(banned, options):
    return [key for key in banned if key in options]


@sample((collections.OrderedDict(a=1, b=2, c=3),))
def ordered_dicts(table):
    table.move_to_end("a")
    table.move_to_end("c", last=False)
    table["d"] = table.popitem(last=False)
    made = collections.OrderedDict(table.items())
    return made, made == table, list(table.values())


@sample((collections.defaultdict(list),))
def default_dicts_and_counters(groups):
    lengths = collections.defaultdict(int)
    for word in ("a", "bc", "de"):
        groups[len(word)].append(word)
        lengths[word[0]] += 1
    return lengths, collections.Counter("abca")["a"], types.SimpleNamespace(a=1)


@sample(([3, -1, 2],))
def builtins_over_iterables(items):
    lazy = enumerate(items, 1), zip(items, "ab", strict=False), map(abs, items), filter(None, items)
    extremes = min(items), max(items, key=abs), max([], default=0), min(2, 1.5)
    ordered = sorted(items), sorted(["bb", "a"], key=len, reverse=True), list(reversed(items))
    return [list(each) for each in lazy], extremes, ordered, sum(items), sum([0.1] * 10), all(items)


@sample(([3, -1, 2], {"a": 1, "b": 2}))
def iterators_that_escape(items, table):
    iterators = [iter(items), iter(range(5)), iter(table.items()), reversed(items)]
    a, b, c, d = iterators
    del iterators
    for each in (a, b, c, d):
        next(each)
    return a, b, c, d, enumerate(zip(items, map(str, items), strict=True))


@sample((2.567, "a,B c"))
def scalars(x, text):
    numbers = round(x, 1), int(x), float("1e3"), divmod(7, 2), pow(2, 5), bool(x), int("ff", 16)
    words = text.split(","), text.upper(), "-".join(text), text.replace("a", "b"), ord(text[0])
    return numbers, words, math.sqrt(x), math.floor(x), math.prod([2, 3]), math.inf, "B" in text


@sample(([1, 2, 3],))
def operators(items):
    point = Point(1, 2)
    getters = operator.itemgetter(0, -1)(items), operator.attrgetter("y.real")(point)
    operator.setitem(items, 0, operator.neg(4))
    return getters, operator.add(1, 2), operator.is_(items, None), operator.itemgetter(1)(items)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs), function.__name__

    return wrapper


def affine(x, scale=1, shift=0):
    """Scales, then shifts."""
    return x * scale + shift


SHIFTED = functools.partial(affine, shift=5)


@sample()
def functional_tools():
    scaled = functools.partial(SHIFTED, scale=2)
    wrapped = logged(affine)
    product = functools.reduce(operator.mul, range(1, 5))
    return scaled(3), SHIFTED(1, shift=0), wrapped(2), wrapped.__doc__, product


@sample(([1, 2, 3],))
def iteration_tools(items):
    made = (
        itertools.chain(items, "ab"),
        itertools.chain.from_iterable([items, items]),
        itertools.islice(itertools.count(5), 1, 8, 3),
        itertools.islice(items, 2),
        itertools.product(items, "ab"),
        itertools.product("ab", repeat=2),
        itertools.combinations(items, 2),
        itertools.permutations(items),
        itertools.repeat(0, 2),
        itertools.accumulate(items),
        itertools.starmap(affine, [(1, 2), (3, 4)]),
        itertools.pairwise(items),
        itertools.zip_longest(items, "a", fillvalue=0),
    )
    return [list(each) for each in made]


@contextlib.contextmanager
def bracket(trail):
    trail.append("open")
    try:
        yield len(trail)
    except KeyError:
        trail.append("handled")
    finally:
        trail.append("close")


@sample(([],))
def context_tools(trail):
    with bracket(trail) as depth, contextlib.nullcontext(depth) as again:
        trail.append(again)
    with bracket(trail):
        raise KeyError
    with contextlib.suppress(IndexError), bracket(trail):
        raise IndexError("passes through")


@sample((Point(1, 2), [[1]], {"a": []}))
def shallow_copies(point, items, table):
    twin = copy.copy(point)
    twin.x = 9
    return twin, copy.copy(items), copy.copy(table), copy.copy(3)


@sample((1, [2]), (2, [3]), (3, []))
def output(step, items):
    print("step", step, items, sep="|", end="!\n")
    items.append(step)
    warnings.warn(f"step {step}", FutureWarning, stacklevel=1)
    print(items)
    psdb.assert_true(step)


@sample((collections.deque([1, 2], maxlen=3),), (collections.deque(),))
def deques(window):
    window.extend([3, 4])
    made = collections.deque("abc", 2)
    made.appendleft("z")
    seen = len(window), window[0], list(window), 4 in window, window.popleft(), made.pop()
    window.append(5)
    return seen, made, made.maxlen, bool(made)


@sample(([],))
def exit_stacks(trail):
    with contextlib.ExitStack() as stack:
        trail.append(stack.enter_context(bracket(trail)))
        stack.enter_context(bracket(trail))


@sample((Point(1, 2, [[3]]),))
def deep_copies(point):
    shared = [1]
    twin = copy.deepcopy({"point": point, "twice": [shared, shared], "pair": (1, "a")})
    return twin, twin["twice"][0] is twin["twice"][1], twin["point"].tags is point.tags


@sample(([2, 0, 2], {"a": 1, "b": 2}))
def odds_and_ends(items, table):
    made = (
        itertools.islice(itertools.cycle(items), 7),
        itertools.takewhile(bool, items),
        itertools.dropwhile(bool, items),
        itertools.accumulate(items, initial=5),
        reversed(table.items()),
        reversed(table),
    )
    texts = repr(KeyError("k")), repr(ValueError()), operator.methodcaller("split", "b")("abc")
    others = table.keys() & {"a"}, items.index(2, 1), sorted([[2], [1, 5]]), math.fsum(items)
    return [list(each) for each in made], texts, others, range(9)[7:1:-2], sorted(locals())


@sample((1,), (2,), (3,))
def equal_calls_on_a_symbol_give_separate_lists(n):
    first = str(n).split()
    first.append("mine")
    return first, str(n).split()


@sample((collections.deque([7]), {7}, collections.Counter()))
def an_iterable_sees_what_it_has_added(queue, members, counts):
    queue.extend(len(queue) for _ in range(3))
    members.update(len(members) for _ in range(3))
    members.difference_update(len(members) for _ in range(3))
    counts.update(len(counts) for _ in range(3))


@sample((collections.deque(), set()))
def what_was_added_before_an_error_stays(queue, members):
    for add in queue.extend, members.update:
        with contextlib.suppress(ZeroDivisionError):
            add(6 // n for n in (1, 2, 0))


@sample(([2, 2, 1],))
def a_list_looks_empty_while_it_is_sorted(items):
    items.sort(key=items.count)


@sample((set(),), ({1},))
def a_set_has_no_reverse(members):
    try:
        reversed(members)
    except TypeError:
        return "refused"


@sample(([3, 1, "a"],), breaks=["raises"])
def a_sort_that_fails_has_begun(items):
    with contextlib.suppress(TypeError):
        items.sort()


@sample(({1, 2}, {True}), breaks=["hashing"])
def an_intersection_picks_among_equals(left, right):
    return left & right
