"""What the interpreter has to run. Each sample names the reasons for which it breaks."""

import contextlib
import io
import sys

from sotd import psdb
from tests.capture.language import Derived, Recorder, counter
from tests.capture.library import bracket
from tests.capture.sampling import sample

REQUESTED = ["requested-break"]


def broken(value):
    psdb.breakgraph()
    return value


def keyed(a, *, b, c=0):
    return a, b, c


@sample((1,), (0,), breaks=REQUESTED)
def inside_call_arguments(n):
    items = [n]
    items.append(keyed(n, b=broken(2) if n else 3, c=keyed(*broken([4]), **{"b": broken(5)})))
    return items


@sample((2,), breaks=REQUESTED)
def inside_comprehensions(n):
    i = "outer"
    return [(i, broken(j)) for i in range(n) for j in "ab"], {k: broken(k) for k in (1, 2)}, i


@sample(([],), breaks=REQUESTED)
def inside_with_and_try(trail):
    try:
        with Recorder(trail, False), Recorder(trail, False):
            trail.append(broken(1))
            raise KeyError(broken("late"))
    except KeyError as error:
        trail.append(error.args)
    finally:
        trail.append("end")


@sample(([],), breaks=REQUESTED)
def inside_a_handler(trail):
    try:
        trail.append("try")
        raise KeyError
    except KeyError:
        trail.append(broken(sys.exc_info()[0]))


class Child(Derived):
    def greet(self):
        def who():
            return self

        psdb.breakgraph()
        return super().greet(), who(), sorted(locals())


@sample((Child(1),), breaks=["requested-break", "native-call"])
def before_super_and_locals(child):
    return child.greet()


class BreaksWhenMade:
    def __init__(self, trail):
        trail.append("before")
        self.value = broken(len(trail))


@sample(([],), breaks=REQUESTED)
def a_failed_inlining_leaves_nothing_behind(trail):
    trail.append("start")
    return BreaksWhenMade(trail), trail


@sample(breaks=["live-object", "opaque-iterator"])
def a_generator_that_is_live():
    numbers = counter(3)
    first = next(numbers)
    return first, numbers, next(numbers)


@sample(([],), breaks=["live-object", "opaque-iterator", "identity"])
def a_generator_that_is_dropped_in_a_try(trail):
    def guarded():
        try:
            yield 1
        finally:
            trail.append("freed")

    for _ in guarded():
        break
    trail.append("after")


@sample(([],), breaks=REQUESTED)
def inside_a_generated_context(trail):
    with bracket(trail):
        trail.append(broken(1))


@sample(({"b", "a", "c"},), breaks=["hashing"])
def the_order_of_a_set(words):
    return list(words) == [*words]


@sample(({"b", "a", "c"},), breaks=["hashing", "opaque-iterator"])
def the_last_of_a_set(words):
    for word in words:  # noqa: B007
        pass
    return word == list(words)[-1]


@sample(([],), breaks=["identity"])
def addresses(items):
    return id(items) <= id(items)


class Finalised:
    def __init__(self, trail):
        self.trail = trail

    def __del__(self):
        self.trail.append("freed")


@sample(([],), breaks=["identity"])
def a_finaliser(trail):
    Finalised(trail)
    trail.append("after")


@sample(([], {}), breaks=["identity"])
def a_finaliser_in_a_container(trail, table):
    table["key"] = Finalised(trail)
    table["key"] = None
    trail.append("after")


@sample((0, []), (2, []), breaks=["raises"])
def errors_that_escape(n, trail):
    trail.append("once")
    return [1 // n][n]


@sample(breaks=["raises"])
def the_message_of_a_native_error():
    with contextlib.suppress(TypeError):
        keyed(1, 2)
    return 1 + "a"


@sample(breaks=["native-call"])
def the_text_of_a_caught_error():
    try:
        return [].pop()
    except IndexError as error:
        return str(error)


@sample(({"a": 1, "b": 2},), breaks=["live-object", "opaque-iterator"])
def a_dict_that_grows_under_its_loop(table):
    for key in table:
        table[key * 2] = 0


@sample(breaks=["unsupported-code"])
def a_class_with_slots():
    class Local:
        __slots__ = ()
        size = 2

    return Local.size


@sample(*((number,) for number in range(5)), breaks=["raises"])
def a_native_method_on_the_wrong_type(which):
    plain = Finalised
    calls = (
        lambda: property.__get__(plain, 1),
        lambda: dict.get({1}, 1),
        lambda: set.add(frozenset(), 1),
        lambda: list.__len__((1,)),
        lambda: staticmethod.__get__(plain, 1),
    )
    return calls[which]()


class HashedByValue:
    def __hash__(self):
        return self.number


@sample(breaks=["hashing"])
def a_key_whose_hash_needs_its_attributes():
    node = HashedByValue()
    node.peers = set()
    node.number = 1
    node.peers.add(node)
    return len(node.peers)


@sample(([1, 2, 3],), breaks=["live-object", "requested-break", "opaque-iterator"])
def an_iterator_past_the_end_of_its_list(items):
    backwards = reversed(items)
    items.pop()
    psdb.breakgraph()
    return list(backwards)


@sample(breaks=["native-call"])
def a_print_that_fails_reaches_its_handler():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    try:
        print("é", file=stream)
    except UnicodeEncodeError:
        return "handled"


@sample((1.5, 1000), (2.5, 2000), (3.5, 3000), breaks=["identity"])
def equal_numbers_that_were_computed_apart(x, n):
    a, b, c, d = x + 1, x + 1, n * 7, n * 7
    return a is b, c is d


@sample((1,), breaks=REQUESTED)
def a_comprehension_that_borrows_a_cell_inside_try(n):
    psdb.breakgraph()
    try:
        items = [n for n in range(2)]  # noqa: C416
    except KeyError:
        n += 1
    return items, (lambda: n)()
