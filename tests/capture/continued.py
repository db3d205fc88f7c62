"""Loops and `with` blocks that hold a break. Each costs that one break, and no other."""

import collections
import contextlib

from sotd import psdb
from tests.capture.sampling import sample

REQUESTED = ["requested-break"]


class Rows:
    def __getitem__(self, index):
        return [5, 6, 7][index]


@sample(([1, 2, 3], collections.OrderedDict(a=1, b=2)), breaks=REQUESTED)
def loops_of_each_kind(items, table):
    seen = []
    for each in range(1, 7, 2):
        psdb.breakgraph()
        seen.append(each)
    for each in enumerate(zip(reversed(items), table.items(), strict=False), 4):
        psdb.breakgraph()
        seen.append(each)
    for each in Rows():
        psdb.breakgraph()
        seen.append(each)
    return seen


@sample((dict.fromkeys(range(1100), 1),), breaks=REQUESTED)
def a_loop_over_a_large_dict(table):
    total = 0
    for key, value in table.items():
        if key % 1000 == 1:
            psdb.breakgraph()
        total += value
    return total


@sample((0,), (9,), (70,), breaks=REQUESTED)
def a_loop_that_breaks_in_one_trip(trip):
    total = 0
    for i in range(80):
        if i == trip:
            psdb.breakgraph()
        total += i
    return total


@sample(([1, 2],), breaks=[*REQUESTED, "opaque-iterator"])
def a_list_that_grows_under_its_loop(items):
    for item in items:
        psdb.breakgraph()
        if item < 4:
            items.append(item + 2)


@sample(([1, 2, 3, 4],), breaks=[*REQUESTED, "native-call"])
def an_iterator_that_the_body_shares(items):
    shared, seen = iter(items), []
    for item in shared:
        psdb.breakgraph()
        seen.append((item, next(shared)))
    return seen


@sample((list(range(9)),), breaks=[*REQUESTED, "opaque-iterator"])
def loops_that_share_an_iterator(items):
    shared, seen = iter(items), []
    for outer in shared:
        for inner in zip(shared, shared, strict=False):
            psdb.breakgraph()
            seen.append((outer, inner))
            break
    return seen


@contextlib.contextmanager
def guarding(trail, swallows):
    trail.append("in")
    try:
        yield len(trail)
    except KeyError:
        trail.append("caught")
        if not swallows:
            raise
    finally:
        trail.append("out")


@sample(([],), breaks=REQUESTED)
def nested_blocks(trail):
    with guarding(trail, False) as outer, guarding(trail, False) as inner:
        psdb.breakgraph()
        trail.append((outer, inner))
        psdb.breakgraph()
    return len(trail)


@sample(([], True), ([], False), breaks=REQUESTED)
def a_block_that_raises_after_its_break(trail, swallows):
    try:
        with guarding(trail, swallows):
            psdb.breakgraph()
            raise KeyError(1)
    except KeyError:
        trail.append("outside")


@contextlib.contextmanager
def breaking_at_its_end(trail):
    try:
        yield
    finally:
        psdb.breakgraph()
        trail.append("out")


@sample(([],), breaks=REQUESTED)
def a_block_that_the_interpreter_finishes(trail):
    with breaking_at_its_end(trail):
        psdb.breakgraph()


@sample(([], "1"), ([], "x"), breaks=["raises", *REQUESTED])
def a_block_whose_break_raises(trail, text):
    with guarding(trail, True):
        psdb.breakgraph()
        trail.append(int(text))


@sample(breaks=[*REQUESTED, "opaque-iterator"])
def a_finished_loop_leaves_its_iterator_at_the_end():
    rows = iter(Rows())
    for row in rows:
        if row == 5:
            psdb.breakgraph()
    return next(rows, None)
