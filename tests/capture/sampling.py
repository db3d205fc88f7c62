"""Compares captured and plain runs of small functions that need no Paddle.

As a program, it checks every sample under the Python that runs it.
"""

import contextlib
import copy
import importlib
import io
import sys
import types
import warnings

import sotd

MODULES = ("language", "library", "interrupted", "classes", "continued", "callbacks")


def sample(*calls, breaks=()):
    """Marks a function to try with each tuple of arguments. It breaks for just those reasons."""

    def mark(function):
        function.calls, function.breaks = calls or ((),), set(breaks)
        return function

    return mark


def samples():
    modules = (importlib.import_module(f"tests.capture.{name}") for name in MODULES)
    return [value for module in modules for value in vars(module).values() if is_sample(value)]


def is_sample(value):
    return isinstance(value, types.FunctionType) and hasattr(value, "calls")


def outline(value, seen):
    """All that can be seen of a value, with which of its mutable parts are one object."""
    kind = type(value).__name__
    if isinstance(value, int | float | complex | str | bytes | type | range | slice | None):
        return kind, repr(value)
    if not isinstance(value, tuple | frozenset):
        if id(value) in seen:
            return "again", seen[id(value)][0]
        seen[id(value)] = len(seen), value
    parts = []
    if hasattr(value, "tolist"):  # A tensor or an array.
        return kind, repr(value), value.tolist()
    if isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, set | frozenset):
        # Other objects hash by their addresses.
        is_plain = all(type(item) in (int, float, str, tuple, frozenset) for item in value)
        parts = list(value) if is_plain else sorted(value, key=repr)
    elif isinstance(value, BaseException):
        parts = list(value.args)
    elif isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__qualname__, value.__defaults__, value.__kwdefaults__, cells]
    elif hasattr(value, "__iter__"):
        parts = list(value)
    slots = [getattr(value, name, "unset") for name in getattr(value, "__slots__", ())]
    members = getattr(value, "__dict__", {})
    return kind, [outline(part, seen) for part in (*parts, *slots, *members.items())]


def observe(function, arguments):
    arguments = copy.deepcopy(arguments)
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        try:
            result = function(*arguments)
        except sotd.FallbackError:
            raise
        except Exception as error:
            result = error
    places = [(str(w.message), w.category, w.filename, w.lineno) for w in warned]
    return outline((result, arguments), {}), printed.getvalue(), places


def check(function):
    captured = sotd.to_static(function)
    for arguments in function.calls * 2:
        want, got = observe(function, arguments), observe(captured, arguments)
        assert got == want, f"{function.__name__}{arguments}:\n got {got}\nwant {want}"
    assert captured.variants, f"{function.__name__} was never translated"
    reasons = {interruption.code for interruption in captured.interruptions}
    assert reasons == function.breaks, f"{function.__name__}: {captured.interruptions}"


if __name__ == "__main__":
    failures = 0
    for each in samples():
        try:
            if each.__name__ in sys.argv or len(sys.argv) == 1:
                check(each)
        except (AssertionError, RuntimeError) as failure:
            print(each.__name__, failure)
            failures += 1
    sys.exit(failures > 0)
