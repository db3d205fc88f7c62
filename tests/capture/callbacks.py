"""What native code does unasked: the methods that it calls, when it frees, the orders it keeps."""

import collections
import contextlib
import copy
import functools
import inspect
import io
import operator
import warnings
import weakref

from sotd import psdb
from tests.capture.sampling import sample


@sample(breaks=["unsupported-code"])
def a_new_class_whose_instances_share_their_attributes():
    shared = {"size": 1}

    class Shared:
        def __init__(self):
            self.__dict__ = shared

    Shared().size += 1
    return shared


@sample(breaks=["unsupported-code"])
def an_instance_that_changes_its_new_class():
    class Off:
        level = 0

    class On:
        level = 1

    switch = Off()
    switch.__class__ = On
    return switch.level


@sample(breaks=["unsupported-code"])
def a_new_class_can_be_weakly_referred_to():
    class Node:
        pass

    return hasattr(Node(), "__weakref__")


@sample(breaks=["native-call"])
def a_new_property_knows_its_name():
    class Sealed:
        size = property(len)

    try:
        Sealed().size = 1
    except AttributeError as error:
        return str(error)


class Plugin:
    pass


def define_plugins():
    class First(Plugin):
        pass

    class Second(Plugin):
        pass


@sample(breaks=["native-call"])
def dropped_classes_are_subclasses():
    last = type("Mark", (Plugin,), {})
    define_plugins()
    known = Plugin.__subclasses__()
    return [each.__name__ for each in known[known.index(last) :]]


class Counted:
    """Gives two items, and notes what else it is asked."""

    def __init__(self):
        self.asked = []

    def __iter__(self):
        return iter("ab")

    def __len__(self):
        self.asked.append("len")
        return 2


class Hinted:
    def __init__(self, hint):
        self.hint = hint

    def __iter__(self):
        return iter("ab")

    def __length_hint__(self):
        return self.hint


@sample((Counted(),), breaks=["native-call"])
def a_length_with_effects(items):
    return list(items), tuple(items), sorted(items), [*items], "".join(items), items.asked


@sample((2,))
def a_harmless_hint(hint):
    return list(Hinted(hint))


@sample((-1,), ("two",), breaks=["raises"])
def a_bad_hint(hint):
    return list(Hinted(hint))


class Meddler:
    """Empties a container whenever it is used."""

    def __init__(self, victim):
        self.victim = victim

    def __eq__(self, other):
        self.victim.clear()
        return False

    def __index__(self):
        self.victim.clear()
        return 1

    def __repr__(self):
        self.victim.clear()
        return "meddler"


@sample(breaks=["native-call"])
def lists_that_callbacks_empty():
    compared, sliced, assigned, printed = ([1, 2, 3] for _ in range(4))
    compared[0] = Meddler(compared)
    printed[0] = Meddler(printed)
    assigned[Meddler(assigned) :] = "ab"
    return compared < [0, 2, 3], sliced[Meddler(sliced) :], assigned, repr(printed)


@sample(breaks=["native-call"])
def a_dict_that_its_repr_empties():
    table = {"a": 1, "b": 2}
    table["a"] = Meddler(table)
    return repr(table)


@sample(breaks=["native-call"])
def a_deque_that_a_search_empties():
    queue = collections.deque([1, 2])
    queue.appendleft(Meddler(queue))
    return 2 in queue


@sample(breaks=["native-call", "opaque-iterator"])
def a_method_of_dict_on_an_ordered_dict():
    table = collections.OrderedDict(a=1, b=2)
    table.move_to_end("a")
    return list(dict.keys(table))


@sample((collections.OrderedDict(a=1, b=2, c=3),))
def keys_that_move_and_then_change(given):
    for table in (given, made := collections.OrderedDict(given)):
        table["d"] = table["e"] = 4
        for key in "abdeb":
            table.move_to_end(key)
        table["b"] = 5
        del table["a"], table["e"]
        table.move_to_end("d", last=False)
        table["a"] = 6
    return made


@sample(((1, 2),))
def tuples_that_stay_themselves(pair):
    return [each is pair for each in (pair * 1, pair + (), () + pair)]  # noqa: RUF005


LONGEST = functools.partial(max, key=len)


@sample()
def partials_of_partials():
    made = functools.partial(functools.partial(max, 1, key=abs), 2, key=None)
    return (
        made(-3),
        made.func is max,
        made.args,
        made.keywords,
        functools.partial(LONGEST, "a")("bc"),
    )


@contextlib.contextmanager
def replacing_error(kind):
    try:
        yield
    finally:
        raise kind


@sample(breaks=["requested-break", "native-call"])
def contexts_of_errors_from_paused_blocks():
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(replacing_error(KeyError))
            stack.enter_context(replacing_error(IndexError))
            psdb.breakgraph()
            raise ValueError
    except KeyError as error:
        chain = []
        while error:
            chain.append(type(error))
            error = error.__context__
        return chain


@contextlib.contextmanager
def noting(trail):
    yield
    trail.append("left")


@sample(([],), breaks=["requested-break", "native-call"])
def the_generator_of_a_paused_block(trail):
    manager = noting(trail)
    manager.__enter__()
    psdb.breakgraph()
    trail.append(inspect.getgeneratorstate(manager.gen))
    with contextlib.suppress(StopIteration):
        manager.gen.send(1)
    return inspect.getgeneratorstate(manager.gen)


@sample(([],), breaks=["requested-break", "native-call"])
def what_the_generator_of_a_paused_block_is(trail):
    manager = noting(trail)
    with manager:
        psdb.breakgraph()
        generator = weakref.ref(manager.gen)()
    names = generator.__name__, generator.__qualname__, generator.gi_code.co_name
    return inspect.isgenerator(generator), names


@contextlib.contextmanager
def catching(trail):
    try:
        yield
    except KeyError as error:
        trail.append(error.args)


@sample(([],), breaks=["requested-break", "native-call"])
def a_class_and_its_argument_are_thrown_into_an_open_block(trail):
    manager = catching(trail)
    manager.__enter__()
    psdb.breakgraph()
    with contextlib.suppress(StopIteration), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python 3.12 deprecates this form.
        manager.gen.throw(KeyError, "name")


ASCII, CLOSED = io.TextIOWrapper(io.BytesIO(), "ascii"), io.StringIO()
CLOSED.close()


@sample((False, "e", []), (False, "é", []), (True, "e", []), breaks=["raises"])
def nothing_follows_a_print_that_fails(is_closed, text, trail):
    print(text, file=CLOSED if is_closed else ASCII)
    trail.append("printed")


SPREAD = range(0, 512, 8)


@sample(({64, 8, 0},))
def the_order_of_sets(given):
    shrunk = set(SPREAD)
    for number in SPREAD[:-5]:
        shrunk.discard(number)
    tidied = set(SPREAD)
    tidied.difference_update(SPREAD[:-5])
    literal = {128, 64, 32, 16, 8, 0}
    algebra = shrunk | literal, literal & set(SPREAD), literal - given, shrunk ^ given
    copies = shrunk.copy(), frozenset(shrunk), set(dict.fromkeys(SPREAD[:6])), {*tidied, 1}
    literal &= {0, 8, 16, 32, 64}
    return shrunk, tidied, literal, algebra, copies


@sample(({64, 8, 0},))
def the_order_of_a_callers_set(given):
    given.update(SPREAD)
    for number in SPREAD[:-5]:
        given.remove(number)


@sample(({64, 8, 0},))
def the_order_of_a_copy_whose_original_changes(given):
    first = given.copy()
    given.update(SPREAD)
    given.discard(8)
    common = given & {0, 16, 32, 64, 128, 256}
    given.clear()
    return first, common, {1: 1, 9: 1, 17: 1}.keys() | first


class Handle:
    def __init__(self, closed):
        self.closed = closed

    def __del__(self):
        self.closed.append("closed")


class Holder:
    pass


@sample(breaks=["identity"])
def a_finalizer_of_a_part_of_a_local():
    closed = []
    holder = Holder()
    holder.parts = {"handles": [Handle(closed)]}
    before = len(closed)
    del holder
    return before, len(closed)


@sample((Holder(),), breaks=["identity"])
def a_finalizer_of_a_part_of_an_attribute(holder):
    closed = []
    holder.parts = [Handle(closed)]
    before = len(closed)
    holder.parts = None
    return before, len(closed)


@sample(breaks=["identity", "native-call"])
def a_callback_of_a_weak_reference():
    gone = []
    holder = Holder()
    reference = weakref.ref(holder, gone.append)
    holder = None
    return len(gone), reference()


@sample(breaks=["cold-cache", "native-call"])
def the_hits_of_a_cache():
    counts = []
    for cached in functools.cache(abs), functools.lru_cache(8)(abs):
        counts.append((cached(-1), cached(-2), cached(-1), cached(-1), cached.cache_info().hits))
    return counts


@sample(("ab",), breaks=["requested-break"])
def a_concatenation_is_a_new_string(start):
    literal, joined = "abcd", start + "cd"
    psdb.breakgraph()
    return literal is joined


class Truthy:
    def __index__(self):
        return True


@sample(breaks=["raises", "native-call"])
def an_index_that_is_no_plain_int():
    return operator.index(Truthy()), "ab".__mul__(Truthy())


class Described:
    def __get__(self, instance, owner):
        return "described"


@sample(breaks=["unsupported-code"])
def a_new_class_whose_docstring_is_a_descriptor():
    class Documented:
        __doc__ = Described()

    return Documented.__doc__


class Slotted:
    __slotnames__ = ["size"]  # noqa: RUF012

    def __getattr__(self, name):
        if name != "size":
            raise AttributeError(name)
        return 3


@sample(breaks=["native-call"])
def a_copy_takes_the_slots_that_are_listed():
    return vars(copy.copy(Slotted()))
