"""How each variant came to this process: noted for `sotd.explain`, logged, and exported."""

from __future__ import annotations

import contextlib
import dis
import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sotd import _daemon, _settings
from sotd._diagnostics import guard_text, log
from sotd._diagnostics.text import counted, duration, graph_id

if TYPE_CHECKING:
    from sotd._capture.entries import Entry
    from sotd._capture.variant import Variant


@dataclass
class History:
    number: int = field(default_factory=itertools.count().__next__)  # Later ones have higher.
    seconds: float = 0  # That the call waited for it.
    was_cached: bool = False
    input_names: Sequence[str] = ()
    mismatch: guard_text.Mismatch | None = None  # Why no earlier variant would do.


def note(
    variant: Variant,
    served: _daemon.Served,
    entry: Entry,
    roots: tuple[Any, ...],
    values: Sequence[Any],
    earlier: Sequence[Variant],
    function: str,
) -> None:
    """Sets `variant.history`. `values` are those of its guard nodes."""
    message = served.variant
    variant.history = History(seconds=served.seconds, was_cached=served.was_cached)
    with _optional("a translation could not be described"):
        names = guard_text.root_names(entry, roots)
        text = guard_text.GuardText(message.guards, names, values)
        variant.history.input_names = [text.name(node) for node in message.graph_inputs]
        tried = [(each.message.guards, each.guards) for each in earlier if each.digest]
        variant.history.mismatch = guard_text.nearest_mismatch(tried, names, roots)

        log.info(f"{function}: {_summary(variant)}")
        if _settings.log_level() == "debug":
            log.info(f"{function}: guards", *text.listing())
            if variant.graph is not None:
                log.info(
                    f"{function}: SIR", *_daemon.inspect(message.graph_digest).text.splitlines()
                )
            log.info(f"{function}: bytecode", *bytecode_of(variant).splitlines())

    if variant.graph is not None and (folder := _settings.file("SOTD_EXPORT")):
        with _optional(f"a graph could not be written to SOTD_EXPORT ({folder})"):
            from sotd._diagnostics import export

            inputs = [values[node] for node in message.graph_inputs]
            export.write(
                folder, message.graph_digest, function, variant.history.input_names, inputs
            )


@contextlib.contextmanager
def _optional(trouble: str) -> Iterator[None]:
    """No job fails for the sake of a report."""
    try:
        yield
    except Exception as error:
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
        parts.append(f"graph {graph_id(variant.message.graph_digest)} of {size}")
    if stop := variant.interruption:
        parts.append(f"{'falls back' if stop.falls_back else 'breaks'} at {stop}")
    return "; ".join(parts)
