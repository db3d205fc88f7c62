"""Calls a program several times, and records all that a caller could notice."""

import contextlib
import functools
import io
import random
import warnings

from tests.random_programs import grammar

CALLS = 4
_PRELUDE = compile(grammar.PRELUDE, "<prelude>", "exec")


@functools.lru_cache(maxsize=1)
def compiled(source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(source, "<program>", "exec")


def _snapshot(value, seen):
    """Plain data. An object that was met before appears as its number, which shows aliasing."""
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, tuple):
        return tuple(_snapshot(item, seen) for item in value)
    if id(value) in seen:
        return f"#{seen[id(value)][0]}"
    seen[id(value)] = len(seen), value
    if isinstance(value, list):
        return [_snapshot(item, seen) for item in value]
    if isinstance(value, dict):
        return "dict", _snapshot(tuple(value.items()), seen)
    if type(value).__name__ == "Tensor":
        return f"{value.dtype}{value.tolist()}"
    return type(value).__name__, _snapshot(getattr(value, "__dict__", None), seen)


def _arguments(numbers, namespace):
    """Drawn from few values, so that a later call may pass an earlier one's guards."""

    def tensor():
        items = [numbers.choice((-2.0, 0.5, 3.0)) for _ in range(3)]
        return namespace["paddle"].to_tensor(items) if "paddle" in namespace else items[0]

    def often(usual, *others):
        return usual if numbers.random() < 0.7 else numbers.choice(others)

    x, a = tensor(), often([1, 2], [3, 1], [0, 4, 2])
    y, b = often(tensor(), x), often([2, 5, 1], a, [7])
    d = often({"p": 1, "q": 2}, {"q": 2, "p": 1}, {"p": 3})
    o = namespace["Box"](often(2, 1, 5), often(tensor(), x))
    return x, y, often(2, 0, 3), often(1, -1, 4), a, b, d, o


def observe(source, seed, wrap, **names):
    """One record for each call of `wrap(f)`. `names` has `breakgraph`, and perhaps `paddle`."""
    namespace = {"__name__": "program", **names}
    exec(_PRELUDE, namespace)
    exec(compiled(source), namespace)
    function = wrap(namespace["f"])
    numbers = random.Random(seed)
    records = []
    for _ in range(CALLS):
        arguments = _arguments(numbers, namespace)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                outcome = function(*arguments)
            except Exception as error:
                ours = type(error).__module__.startswith("sotd") or type(error).__name__ == "Oops"
                outcome = "raised", type(error).__name__, str(error) if ours else None
        seen = {}
        state = {"outcome": outcome, "arguments": arguments, "printed": printed.getvalue()}
        state |= {name: namespace[name] for name in ("LOG", "G")}
        records.append({name: _snapshot(value, seen) for name, value in state.items()})
        namespace["LOG"].clear()
    return records


def difference(expected, actual):
    """The first one between two lists of records, in words, or None."""
    for call, (plain, other) in enumerate(zip(expected, actual, strict=True)):
        for name in plain:
            if plain[name] != other[name]:
                return f"call {call}, {name}:\n  plain    {plain[name]}\n  but got  {other[name]}"
    return None
