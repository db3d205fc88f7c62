"""Classes that a call makes, and errors that it expects."""

import collections.abc
import functools
import inspect
import operator
import re
import typing

from tests.capture.language import Point
from tests.capture.sampling import sample


@sample((2,), (5,))
def a_class_statement(n):
    class Box:
        """Holds a size."""

        unit = n
        twice = unit * 2

        def __init__(self, size):
            self.size = size * n

        @property
        def half(self):
            return self.size / 2

        @half.setter
        def half(self, value):
            self.size = value * 2

        @staticmethod
        def plain():
            return "plain"

        @classmethod
        def made(cls):
            return cls(cls.twice)

    box = Box.made()
    box.half += 1
    names = Box.__name__, Box.__qualname__, Box.__module__, Box.__doc__
    return box.size, box.plain(), names, isinstance(box, Box), isinstance(n, Box), vars(box)


@sample()
def subclasses_that_outlive_the_call():
    class Named(Point):
        def __init__(self, name):
            super().__init__(1, 2)
            self.name = name

    class Listed(list):
        def __len__(self):
            return super().__len__() + 1

    class Both(Named):
        pass

    Both.extra = 3
    return Both("b"), len(Listed([1])), Listed([2]), issubclass(Both, Point), Both("c").extra, Both


@sample()
def a_new_class_and_abstract_ones():
    class Sized:
        def __len__(self):
            return 0

        def __eq__(self, other):
            return True

    class Listed(list):
        locals()["extra"] = 1

    kinds = collections.abc.Sized, collections.abc.Sequence, collections.abc.Hashable
    return [isinstance(each, kind) for kind in kinds for each in (Sized(), Listed())]


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except TypeError:
        return "refused"


@sample((3,), (None,), ([1],))
def calls_that_are_expected_to_fail(value):
    uses = (
        iter,
        len,
        lambda v: v(),
        lambda v: v[0],
        lambda v: v * v,
        lambda: 0,
        lambda v: v < [2],
    )
    return [attempt(use, value) == "refused" for use in uses]


WORD = re.compile("([A-Z])([a-z]*)")


@sample(("CamelCase",), ("none",))
def regular_expressions(text):
    found = WORD.match(text)
    return WORD.sub(r"_\1\2", text), found and found.group(2), re.split("[ae]", text)


@sample(*(([10, 20, 30], {"0": 1, "1": 2, "2": 3}, i) for i in (0, 1, 2)))
def keys_that_vary(items, table, index):
    return items[index], table[str(index)]


@sample()
def signatures_and_annotations():
    def typed(a: list[int], b: tuple[Point, ...] = (), *, c: typing.Any = None):
        pass

    parameters = (
        inspect.signature(attempt).parameters,
        inspect.signature(Point(1, 2).__init__).parameters,
    )
    return [list(each) for each in parameters], "__init__" in vars(Point), Point.__dict__.get("z")


IS_VOWEL = frozenset("aeiou").__contains__


@sample(("a",), ("b",))
def a_native_method_that_is_bound_already(letter):
    return IS_VOWEL(letter)


@sample()
def optional_imports():
    missing = []
    try:
        import no_such_package.part  # noqa: F401
    except ModuleNotFoundError:
        missing.append("package")
    try:
        from collections import no_such_member  # noqa: F401
    except ImportError:
        missing.append("member")
    return missing


@sample()
def a_local_function_that_is_wrapped():
    def documented():
        """Its own words."""

    def undocumented():
        return "no docstring"

    wrappers = [functools.wraps(each)(lambda: 1) for each in (documented, undocumented)]
    return [(each.__doc__, each.__name__, each()) for each in wrappers], wrappers


class Count(int):
    pass


@sample((1,), (2,), (3,))
def a_subclass_of_int_that_varies(n):
    return Count(n) == 2.0, Count(n) + 1, {2: "two"}.get(Count(n)), Count(n)


class Two:
    def __index__(self):
        return 2


@sample(breaks=["native-call"])
def a_string_times_an_index_raises_nothing():
    return attempt(operator.mul, "-", Two())
