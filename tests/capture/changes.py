"""Things that change between two hits, after the guards have pinned them. They need no Paddle.

A scenario yields a function and its arguments, and yields again after each change. As a program,
this checks them all.
"""

import collections
import gc
import sys
import threading
import types
import weakref

import sotd

# Too few calls for pins to pay, so that they are loosened; and enough.
PACES = (4, 24)
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def variants_of(captured):
    return [variant for known in captured.variants.values() for variant in known]


def is_pinned(variant):
    return variant.unpinned_guards < len(variant.message.guards.reads)


def check(steps, calls):
    sotd.reset()
    steps = steps()
    function, *arguments = next(steps)
    captured = sotd.to_static(function, backend="replay")

    def compare():
        for _ in range(calls):
            got, want = captured(*arguments), function(*arguments)
            assert got == want, (steps.__name__, steps.gi_frame.f_lineno, got, want)
        return want

    before = compare()
    assert any(map(is_pinned, variants_of(captured)))
    for _ in steps:
        after = compare()
        assert after != before, (steps.__name__, steps.gi_frame.f_lineno, "changed nothing")
        before = after
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0), steps.__name__


class Box:
    def __init__(self, item="first"):
        self.item = item


class Intercepting(Box):
    """Like a Layer, it keeps the interpreter from inlining its stores."""

    def __setattr__(self, name, value):
        object.__setattr__(self, name, value)


def attributes_of(kind):
    box = kind(kind())
    yield lambda box: getattr(box.item, "item", "none").upper(), box
    box.item.item = "stored"
    yield
    vars(box.item)["item"] = "through the dict"
    yield
    box.item.__dict__ = {"item": "another dict"}
    yield
    del box.item.item
    yield
    box.item = kind("another object")
    yield
    vars(box.item).update(item="updated")
    yield
    vars(box.item).clear()
    yield


@scenario
def attributes():
    yield from attributes_of(Box)


@scenario
def intercepted_attributes():
    yield from attributes_of(Intercepting)


@scenario
def inlined_stores():
    def store(box, item):
        box.item = item

    box = Box()
    yield lambda box: box.item.upper(), box
    for item in "abc":
        for _ in range(100):
            store(box, item)
        yield


@scenario
def classes():
    class Base:
        def name(self):
            return "base"

    class Other:
        def name(self):
            return "other"

    class Derived(Base):
        pass

    instance = Derived()
    yield lambda instance: (instance.name(), isinstance(instance, Base)), instance
    Base.name = lambda self: "patched"
    yield
    Derived.name = lambda self: "overridden"
    yield
    instance.name = lambda: "own"
    yield
    Derived.name = property(lambda self: lambda: "property")
    yield
    Derived.__bases__ = (Other,)
    yield
    vars(instance).clear()
    instance.__class__ = Other
    yield


@scenario
def restarted_class_versions():
    """Python 3.10 gives the same versions out again."""

    class Settings:
        mode = "a"

    def restart():
        if sys.version_info < (3, 11):
            sys._clear_type_cache()
        assert Settings.mode

    restart()
    yield (lambda: Settings.mode.upper(),)
    for mode in "bcd":
        Settings.mode = mode
        restart()
        yield


@scenario
def slots():
    class Slotted:
        __slots__ = ("item",)

    box = Slotted()
    yield lambda box: getattr(box, "item", "none").upper(), box
    box.item = "set"
    yield
    box.item = "replaced"
    yield
    del box.item
    yield


@scenario
def lists():
    items = ["a", "b"]
    yield (lambda: "".join(items),)
    items[1] = "c"
    yield
    items.reverse()
    yield
    items.append("d")
    yield
    items[:] = ["e"] * 100
    del items[3:]
    yield
    items.clear()
    yield


def order_of(table):
    table.update(a="1", b="2")
    yield (lambda: [key + value for key, value in table.items()],)
    table["a"] = "3"
    yield
    table["a"] = table.pop("a")
    yield
    table["c"] = "4"
    yield
    table.popitem()
    yield


@scenario
def dicts():
    yield from order_of({})


@scenario
def ordered_dicts():
    table = collections.OrderedDict()
    yield from order_of(table)
    table.move_to_end("b")
    yield
    table.move_to_end("b", last=False)
    yield


@scenario
def sets_and_deques():
    members, queue = {"a"}, collections.deque("ab")
    yield (lambda: ("a" in members, queue[0].upper()),)
    members.symmetric_difference_update("ab")
    yield
    queue.rotate()
    yield


@scenario
def members_of_a_set():
    members = {"a", *map(str, range(3))}
    yield (lambda: ("a" in members, "b" in members),)
    members.remove("a")
    yield
    members.add("b")
    yield
    members.update(map(str, range(100)), "a")  # Its table moves.
    yield
    members.clear()
    yield


@scenario
def objects_as_keys():
    keys = [Box(), Box()]
    table = {keys[0]: "first", keys[1]: "second"}
    yield (lambda: table.get(keys[0], "absent").upper(),)
    table[keys[0]] = "changed"
    yield
    keys.reverse()
    yield
    del table[keys[0]]
    yield


@scenario
def imports():
    def install(name):
        sys.modules["made_by_a_scenario"] = module = types.ModuleType("made_by_a_scenario")
        module.name = name

    def read():
        from made_by_a_scenario import name

        return name.upper()

    install("first")
    yield (read,)
    install("second")
    yield
    del sys.modules["made_by_a_scenario"]


@scenario
def functions():
    suffix = "cell"

    def inner(first="default", *, second="keyword"):
        return first + second + suffix

    yield (lambda: inner(),)
    inner.__defaults__ = ("other",)
    yield
    inner.__kwdefaults__["second"] = "changed"
    yield
    inner.__kwdefaults__ = {"second": "replaced"}
    yield
    suffix = "rebound"
    yield
    inner.__code__ = (lambda first, *, second: suffix + second + first).__code__
    yield


@scenario
def globals_and_builtins():
    module = types.ModuleType("module")
    names = {"module": module, "__builtins__": {"prefix": "builtin"}}
    module.name = "a"
    yield (eval("lambda: prefix + module.name", names),)
    names["__builtins__"]["prefix"] = "patched"
    yield
    names["prefix"] = "global"
    yield
    module.name = "b"
    yield
    names["module"] = Box
    Box.name = "c"
    yield
    del Box.name


@scenario
def identities():
    pair = [Box(), Box()]
    yield (lambda: pair[0] is pair[1],)
    pair[1] = pair[0]
    yield
    pair[0] = Box()
    yield


def reuses_of(make, read):
    """The allocator hands a freed object's address to the next of its size."""
    holder = [make("a")]
    yield (lambda: read(holder[0]),)
    for letter in "bcd":
        holder[0] = None
        gc.collect(0)
        holder[0] = make(letter)
        yield


@scenario
def reused_addresses_of_instances():
    yield from reuses_of(Box, lambda box: box.item.upper())


@scenario
def reused_addresses_of_dicts():
    yield from reuses_of(lambda letter: {"key": letter}, lambda table: table["key"].upper())


@scenario
def reused_addresses_of_tuples():
    yield from reuses_of(lambda letter: (letter, Box), lambda pair: pair[0].upper())


@scenario
def reused_addresses_of_strings():
    yield from reuses_of(lambda letter: letter * 50, lambda text: text.upper())


@scenario
def reused_addresses_of_classes():
    def make(letter):
        gc.collect()
        return type("Made", (), {"letter": letter})()

    yield from reuses_of(make, lambda instance: instance.letter.upper())


def check_that_pins_keep_nothing_alive():
    class Model:
        def forward(self):
            return self.parts[0].item.upper(), self.table["key"].item, len(self.by_object)

    model = Model()
    model.parts, model.table, model.by_object = [Box()], {"key": Box(Box())}, {Box(): None}
    captured = sotd.to_static(Model.forward, backend="replay")
    for _ in range(max(PACES)):
        captured(model)
    assert all(map(is_pinned, variants_of(captured)))
    owned = model, model.parts[0], model.table["key"], model.table["key"].item, *model.by_object
    watches = [weakref.ref(each) for each in owned]
    del model, owned
    assert [watch() for watch in watches] == [None] * len(watches)


def check_that_a_finaliser_sees_the_store_that_ran_it():
    def store(box, item):
        box.item = item

    class Finalised(Box):
        def __del__(self):
            seen.append(captured(box))

    seen, box = [], Box()
    captured = sotd.to_static(lambda box: box.item.item.upper(), backend="replay")
    box.__dict__ = {"item": None}
    for _ in range(100):
        store(box, None)
    store(box, Finalised("old"))
    assert [captured(box) for _ in range(max(PACES))] == ["OLD"] * max(PACES)
    store(box, Box("new"))
    assert seen == ["NEW"]


def check_that_a_busy_dict_leaves_the_rest_pinned():
    names = {"boxes": [Box() for _ in range(20)], "step": 0}
    function = eval("lambda: [box.item.upper() for box in boxes]", names)
    captured = sotd.to_static(function, backend="replay")
    for names["step"] in range(30):
        assert captured() == function()
    [variant] = variants_of(captured)
    assert variant.unpinned_guards < 5
    names["boxes"] = [Box("other")]
    assert captured() == ["OTHER"]


def check_that_threads_see_their_own_stores():
    """All share one variant's pins, and one list that is replaced all the time."""
    local, shared, wrong = threading.local(), Box([Box("a")]), []
    captured = sotd.to_static(
        lambda own: (own.item.upper(), local.name.upper(), shared.item[0].item.upper()),
        backend="replay",
    )

    def work(name):
        own, local.name = Box(), name
        for step in range(3000):
            own.item = "xy"[step // 50 % 2]
            if step % 70 == 0:
                shared.item = [Box("a")]
            if (got := captured(own)) != (own.item.upper(), name.upper(), "A"):
                wrong.append(got)

    threads = [threading.Thread(target=work, args=(name,)) for name in "pqr"]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert not wrong and any(variant.unpinned_guards for variant in variants_of(captured))


CHECKS = [value for name, value in globals().items() if name.startswith("check_that_")]

if __name__ == "__main__":
    for each in SCENARIOS:
        for pace in PACES:
            check(each, pace)
    for each in CHECKS:
        each()
