"""What a region's node does in a backward with `create_graph`.

The rerun and its derivative are spelled as a Python function, which is captured like any other. Its
graph is cached for all workers, and its results have such nodes in turn. Each of those derivatives
runs the whole network again. So if the caller keeps taking several by the coordinates of points,
later calls compute them all at once, as a jet.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from sotd import _native, _signals
from sotd._backends.derivatives import jets, reruns
from sotd._backends.derivatives.demand import Demand, Use
from sotd._backends.derivatives.tables import Path
from sotd._daemon.errors import DaemonError

_MOST_TARGETS = 4  # Each gradient gets a backward of its own, through the whole region.
_MOST_KNOWN = 256
_MOST_JETS_HELD = 8  # For callers that may ask again. Some keep a result only for its values.

_Result = TypeVar("_Result")


@dataclasses.dataclass
class _Note:
    """Says that a node's output is this derivative of a network's."""

    use: Use
    path: Path = ()
    coefficients: dict[Path, Any] = dataclasses.field(default_factory=dict)

    def further(self, place: int, target: Any) -> Path:
        """The path after a `grad` by one of the node's originals."""
        # A derived node numbers them in its own way. That only decides what later jets hold.
        known = self.use.places.get(target.data_ptr()) if self.path else place
        if known in self.use.coordinates:
            return *self.path, known
        self.use.is_known &= known is None  # A `grad` by an earlier seed adds no order.
        return self.path


_holders: collections.deque[weakref.ref[_Note]] = collections.deque()


def derive(
    serialized: bytes,
    wanted: list[bool],
    seed: Any,
    originals: list[Any],
    expressions: list[int],
    notes: list[_Note],
) -> list[Any] | None:
    """The gradient of each input of a v1.Backward, or None if that is left to Paddle's nodes."""
    rerun = _rerun_of(serialized)
    targets = tuple(x for x, is_wanted in zip(rerun.inputs, wanted, strict=True) if is_wanted)
    if not targets:
        return None

    def by_rerun() -> list[Any] | None:
        if len(targets) > _MOST_TARGETS:
            return None
        arguments = rerun.arguments(originals, expressions)
        return _attempt(_derivative_of(rerun, targets), seed, *arguments)

    if not notes and set(targets) <= set(rerun.coordinates):
        notes.append(_first_note(rerun, originals, expressions))
    if notes:
        note = notes[0]
        paths = [note.further(x, originals[x]) for x in targets]
        note.use.add(paths)
        gradients = _from_jet(note, paths, seed) or _followed(by_rerun(), note.use, paths)
    else:
        gradients = by_rerun()
    return gradients and reruns.spread(gradients, targets, rerun.inputs)


def reset() -> None:
    for known in _rerun_of, _derivative_of, _demand_for:
        known.cache_clear()


def _first_note(rerun: reruns.Rerun, originals: list[Any], expressions: list[int]) -> _Note:
    points = originals[rerun.coordinates[0]].shape[0]
    places = {x.data_ptr(): place for place, x in enumerate(originals)}
    weights = sum(x.size for place, x in enumerate(originals) if place not in rerun.coordinates)
    note = _Note(Use(points, weights, places, rerun.coordinates))
    demand = _demand_for(rerun, *(originals[x].shape[1] for x in rerun.coordinates))
    if table := demand.table_for(note.use):
        expanded = _attempt(jets.expand, table, demand, note.use, originals, expressions)
        note.coefficients = expanded or {}
        _holders.append(weakref.ref(note))
        if len(_holders) > _MOST_JETS_HELD and (oldest := _holders.popleft()()):
            oldest.coefficients = {}
    return note


def _from_jet(note: _Note, paths: list[Path], seed: Any) -> list[Any] | None:
    coefficients: list[Any] = list(map(note.coefficients.get, paths))
    if any(each is None or each.shape[:2] != seed.shape for each in coefficients):
        return None
    return _attempt(lambda: [jets.contracted(seed, each) for each in coefficients])


def _followed(gradients: list[Any] | None, use: Use, paths: list[Path]) -> list[Any] | None:
    """Lets the nodes of the gradients tell of higher derivatives. Only compiled ones can."""
    for path, gradient in itertools.zip_longest(paths, gradients or ()):
        notes = None if gradient is None else _native.notes_of(gradient)
        if notes is None:
            use.is_known = False
        else:
            notes.append(_Note(use, path))
    return gradients


def _attempt(function: Callable[..., _Result], *arguments: Any) -> _Result | None:
    try:
        return function(*arguments)
    except DaemonError:
        raise  # Under SOTD_STRICT=1.
    except Exception as error:  # Paddle's nodes raise it again, with the type that eager gives it.
        _signals.pass_on(error)
        sys.modules["paddle"].base.core._set_has_grad(True)
        return None


_rerun_of = functools.lru_cache(_MOST_KNOWN)(reruns.Rerun)


@functools.lru_cache(_MOST_KNOWN)
def _derivative_of(rerun: reruns.Rerun, targets: tuple[int, ...]) -> reruns.Function:
    gradients = rerun.gradients(rerun.output, "seed", targets)
    return reruns.capture(rerun.followed_by([f"return {gradients}"], "seed"))


@functools.lru_cache(_MOST_KNOWN)
def _demand_for(rerun: reruns.Rerun, *widths: int) -> Demand:
    return Demand(rerun, dict(zip(rerun.coordinates, widths, strict=True)))
