"""How each variant came to this process: noted for `sotd.explain`, logged, and exported."""

from __future__ import annotations

import contextlib
import dis
import io
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sotd import _daemon, _outcome, _settings, _signals
from sotd._capture.entries import Entry
from sotd._capture.records import places
from sotd._capture.translation import Served
from sotd._capture.variant import History, Variant
from sotd._telemetry import log
from sotd._telemetry.text import counted, duration, graph_id

if TYPE_CHECKING:
    from sotd._capture.records.guard_text import GuardText


def note(
    variant: Variant,
    served: Served,
    entry: Entry,
    roots: tuple[Any, ...],
    values: Sequence[Any],
    earlier: Sequence[Variant],
    function: str,
) -> None:
    """Sets `variant.history`. `values` are those of its guard nodes."""
    variant.history = History(entry, served.seconds, served.was_cached)
    variant.history.caller = places.innermost_of_user(sys._getframe())
    if variant.graph is not None:
        _outcome.note_capture()
    with _optional("a translation could not be described"):
        if tried := [each for each in earlier if each.digest and not _is_warm_up(each)]:
            from sotd._capture.records import guard_text

            variant.history.mismatch = guard_text.nearest_mismatch(tried, entry, roots)
        log.info(f"{function}: {_summary(variant)}")
        if _settings.log_level() == "debug":
            _log_details(variant, roots, values, function)

    if variant.graph is not None and (folder := _settings.file("SOTD_EXPORT")):
        with _optional(f"a graph could not be written to SOTD_EXPORT ({folder})"):
            from sotd._capture.records import export

            message, text = variant.message, _text_of(variant, roots, values)
            names = list(map(text.name, message.graph_inputs))
            inputs = [values[node] for node in message.graph_inputs]
            export.write(folder, message.graph_digest, function, names, inputs)

    if variant.graph is not None and (folder := _settings.file("SOTD_DUMP")):
        with _optional(f"a graph could not be written to SOTD_DUMP ({folder})"):
            from sotd._capture.records import export

            export.dump(folder, variant.message.graph_digest)


def _is_warm_up(variant: Variant) -> bool:
    return variant.interruption is not None and variant.interruption.is_warm_up


def name_inputs(variant: Variant, roots: tuple[Any, ...]) -> None:
    """By a call that fits the variant. It is too slow to do for every variant."""
    if variant.history.input_names or variant.history.entry is None:
        return
    with _optional("a graph's inputs could not be named"):
        if (values := variant.guards.check(roots)) is not None:
            text = _text_of(variant, roots, values)
            variant.history.input_names = list(map(text.name, variant.message.graph_inputs))


def _text_of(variant: Variant, roots: tuple[Any, ...], values: Sequence[Any]) -> GuardText:
    from sotd._capture.records import guard_text

    assert variant.history.entry is not None
    names = guard_text.root_names(variant.history.entry, roots)
    return guard_text.GuardText(variant.message.guards, names, values)


def _log_details(
    variant: Variant, roots: tuple[Any, ...], values: Sequence[Any], function: str
) -> None:
    from sotd._backends.inspection import inspect_graph

    log.info(f"{function}: guards", *_text_of(variant, roots, values).listing())
    if variant.graph is not None:
        log.info(f"{function}: SIR", *inspect_graph(variant.graph_digest).text.splitlines())
    log.info(f"{function}: bytecode", *bytecode_of(variant).splitlines())


@contextlib.contextmanager
def _optional(trouble: str) -> Iterator[None]:
    """No job fails for the sake of a report."""
    try:
        yield
    except Exception as error:
        _signals.pass_on(error)
        if _settings.strict():
            raise
        _daemon.errors.warn_once(trouble, f"{trouble}: {error}")


def bytecode_of(variant: Variant) -> str:
    listing = io.StringIO()
    if variant.script is not None:
        dis.dis(variant.script, file=listing)
    return listing.getvalue()


def _summary(variant: Variant) -> str:
    history = variant.history
    how = "taken from the cache" if history.was_cached else "translated"
    parts = [f"{how} in {duration(history.seconds)}"]
    if history.mismatch:
        parts.append(f"because {history.mismatch}")
    if variant.graph is not None:
        size = counted(variant.graph.op_count, "op")
        parts.append(f"graph {graph_id(variant.graph_digest)} of {size}")
    if stop := variant.interruption:
        parts.append(f"{'falls back' if stop.falls_back else 'breaks'} at {stop}")
    return "; ".join(parts)
