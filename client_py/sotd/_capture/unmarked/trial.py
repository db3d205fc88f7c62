"""Finds out whether the calls of one site gain from capture.

A trial watches the plain calls until they have taken long enough to matter. Then it captures them,
and times them again once their graphs are compiled. Unless the difference is plain to see, it lets
the two kinds of call take turns. What is dropped stays dropped.

The calls of a loop differ too much in length to be compared. So one is kept unless it falls back,
or needs too many variants.
"""

from __future__ import annotations

import itertools
import sys
import time
import weakref
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

import paddle

from sotd import _builtins, _native, _settings, _signals
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.unmarked import loops, subjects
from sotd._telemetry import log
from sotd._telemetry.counting import Outcome, Verdict, counters
from sotd._telemetry.text import duration

if TYPE_CHECKING:
    from sotd._capture.options import Options
    from sotd._capture.unmarked.candidate import Candidate

_WORTH_TRYING = 0.025  # Seconds of plain calls. A small translation takes about as long.
_WORTH_TRYING_A_LOOP = 1.0  # It takes several large ones,
_FREE_VARIANTS_OF_A_LOOP = 96  # and a search has many small ones.
_SHORTEST_CALL = 10e-6  # Guards and dispatch alone would take much of a shorter one.
_MOST_WASTE = 0.02  # The share of the process's time that may go into captures that are dropped.
_REST = 2.0  # Seconds of plain calls, before a daemon that did not help is asked again.

_PLAIN_SAMPLES = 2
_CAPTURED_SAMPLES = 7  # Guards are pinned from the fourth,
_MOST_CAPTURED_SAMPLES = 32  # and again, more loosely, if what they read keeps changing.
_TURNS = (False, True, True, False) * 2  # Whether each is captured. A drift cancels out.
_CALLS_PER_TURN = 4  # A step may call a Layer several times, and then run one backward.

# Of a captured call's time to a plain one's.
_CLEAR_GAIN = 0.6
_CLEAR_LOSS = 1.25
_CLEAR_LOSS_BEFORE_BACKWARD = 2.0

_MOST_FALLBACKS = 0.75  # Their share of the calls.
_FEWEST_FALLBACKS_TO_DROP = 3
_CALLS_PER_VARIANT = 32  # Its price where no clock may decide.

_Result = TypeVar("_Result")
_Steps = Generator[None, float, _Result]  # Each `yield` gives the seconds of the next timed call.

_numbers = itertools.count()
_kept: weakref.WeakSet[Trial] = weakref.WeakSet()


class Trial(_native.Route):
    """The interceptor of `method` makes one at a site's second call. It holds no `subject`."""

    def __init__(self, method: Callable[..., Any], subject: Any) -> None:
        self._number = next(_numbers)
        self._method = method
        self._name = subjects.name_of(method, subject)
        self._is_layer = subjects.is_layer(subject)
        self._class = weakref.ref(type(subject))
        self.is_loop = loops.is_loop(method)
        self._options = _options_of_mark(subject) if self.is_loop else None
        self._lookout = loops.Lookout()
        self._candidate: Candidate | None = None
        self._saving = 0.0  # Seconds of each call.
        self._fallbacks = 0
        self.is_measuring = False
        self._steps = self._conduct_loop() if self.is_loop else self._conduct()
        next(self._steps)
        if obstacle := subjects.obstacle(subject, self.is_loop):
            self._drop("skipped", obstacle)

    def note(self, seconds: float) -> None:
        if self.is_dropped or self._steps.gi_running:  # type: ignore[attr-defined]
            return  # Another thread is here.
        if not subjects.is_eager():
            return
        try:
            self._steps.send(seconds)
        except StopIteration:
            self.is_measuring, self.untimed = False, sys.maxsize
        except Exception as error:
            self._drop("dropped", f"its trial failed ({type(error).__name__}: {error})")
            _signals.pass_on(error)
            if _settings.strict():
                raise

    def look_for_loop(self, arguments: tuple[Any, ...]) -> None:
        try:
            self._lookout.see(arguments, sys._getframe().f_back)
        except Exception as error:
            _signals.pass_on(error)
            if _settings.strict():
                raise

    def saved_seconds(self) -> float:
        return self._saving * (self.calls - self._fallbacks)

    def can_afford(self, variant_count: int, seconds: float) -> bool:
        """Whether its calls have paid for the translations so far, and so earned one more."""
        if self.is_loop and variant_count < _FREE_VARIANTS_OF_A_LOOP:
            return True
        if _settings.wait():
            return self.calls - self._fallbacks >= _CALLS_PER_VARIANT * variant_count
        return self.saved_seconds() >= seconds

    def hear_of_fallback(self, cause: str) -> None:
        self._fallbacks += 1
        if self._fallbacks >= max(_FEWEST_FALLBACKS_TO_DROP, _MOST_FALLBACKS * self.calls):
            self._drop("dropped", cause)

    def _conduct(self) -> _Steps[None]:
        plain = yield from self._watch()
        if plain < _SHORTEST_CALL and not _is_prompt():
            return self._drop("skipped", f"a call takes only {duration(plain)}")
        while _builtins.replaced() or not (_is_prompt() or _may_risk_more()):
            yield from self._pass(_WORTH_TRYING, plain)
        self._saving = plain / 2  # A guess, until it is measured.
        candidate = self._start()
        samples = yield from self._settle(candidate, plain)
        captured = _median(samples)

        is_compiled = candidate.is_compiled()
        has_backward = is_compiled and self._is_layer and paddle.is_grad_enabled()
        if min(samples) > plain * (_CLEAR_LOSS_BEFORE_BACKWARD if has_backward else _CLEAR_LOSS):
            return self._drop("dropped", _comparison("call", captured, plain))
        # Turns would change the rounding, and a run under SOTD_WAIT=1 must repeat bit for bit.
        if is_compiled and (captured < plain * _CLEAR_GAIN or _settings.wait()):
            return self._keep("call", captured, plain)

        calls, cycles = yield from self._take_turns(candidate)
        if calls[True] < calls[False]:
            return self._keep("call", calls[True], calls[False])
        if has_backward and cycles[True] < cycles[False]:
            return self._keep("step", cycles[True], cycles[False])
        return self._drop("dropped", _comparison("call", calls[True], calls[False]))

    def _conduct_loop(self) -> _Steps[None]:
        spent = yield
        while _builtins.replaced() or not (
            _is_prompt() or (spent >= _WORTH_TRYING_A_LOOP and _may_risk_more())
        ):
            spent += yield
        self._start()
        self._record("kept", "it calls a Layer in a loop")

    def _watch(self) -> _Steps[float]:
        """The time of a plain call."""
        seconds = yield
        if not _is_prompt() and seconds * _PLAIN_SAMPLES < _WORTH_TRYING:
            seconds = min(seconds, (yield))
            seconds = yield from self._pass(_WORTH_TRYING, seconds)
        for _ in range(_PLAIN_SAMPLES - 1):
            seconds = min(seconds, (yield))
        return seconds

    def _pass(self, seconds: float, plain: float) -> _Steps[float]:
        """Leaves about so many seconds of plain calls untimed. Gives the time of the next."""
        self.captured, self.untimed = None, int(seconds / max(plain, _SHORTEST_CALL))
        return (yield)

    def _start(self) -> Candidate:
        from sotd._capture.unmarked.candidate import Candidate

        _native.sweep_sites()  # The variants of Layers that are gone hold compiled code.
        is_call = self._method.__name__ == "__call__"
        body = getattr(self._class(), "forward", None) if is_call else self._method
        self.captured = self._candidate = Candidate(
            self._method, self._name, body, self._options, self
        )
        self.is_measuring = True
        self._record("on trial", "it has not been timed yet")
        return self._candidate

    def _settle(self, candidate: Candidate, plain: float) -> _Steps[list[float]]:
        """The times of captured calls in a row that waited for nothing, on their final plans."""
        samples: list[float] = []
        while len(samples) < _CAPTURED_SAMPLES or _may_improve(samples, plain):
            requests, was_compiling = candidate.requests, candidate.is_compiling()
            samples.append((yield))
            if was_compiling or candidate.requests != requests:
                samples.clear()
            if candidate.is_unserved:
                yield from self._pass(_REST, plain)
                self.captured, candidate.is_unserved = candidate, False
        return samples[-_CAPTURED_SAMPLES:]

    def _take_turns(self, candidate: Candidate) -> _Steps[tuple[list[float], list[float]]]:
        """The times of a call, and of a call with all up to the next. Plain ones come first."""
        calls: tuple[list[float], ...] = [], []
        cycles: tuple[list[float], ...] = [], []
        starts = []
        for is_captured in *_TURNS, True:  # The last only ends the cycle before it.
            self.captured = candidate if is_captured else None
            times = [(yield)]
            starts.append(time.perf_counter() - times[0])
            for _ in range(_CALLS_PER_TURN - 1):
                times.append((yield))
            calls[is_captured].append(sum(times) / _CALLS_PER_TURN)
        for is_captured, start, end in zip(_TURNS, starts, starts[1:], strict=False):
            cycles[is_captured].append((end - start) / _CALLS_PER_TURN)
        return list(map(_median, calls)), list(map(_median, cycles))

    def _keep(self, unit: str, captured: float, plain: float) -> None:
        self._saving = max(plain - captured, 0)
        _kept.add(self)
        self._record("kept", _comparison(unit, captured, plain))

    def _drop(self, outcome: Outcome, reason: str) -> None:
        if self.is_dropped:
            return
        self.is_dropped = True
        counters.wasted_seconds += self._candidate.seconds if self._candidate else 0
        self.captured = self._candidate = None
        self._steps = _nothing()  # The old ones hold the candidate.
        self._record(outcome, reason)

    def _record(self, outcome: Outcome, reason: str) -> None:
        counters.record(self._number, verdict := Verdict(self._name, outcome, reason))
        log.info(str(verdict))


def _options_of_mark(layer: Any) -> Options | None:
    from sotd._capture.own_state import table_of
    from sotd._capture.static_function import StaticFunction

    forward = subjects.forward_of(layer)
    return table_of(forward).options if issubclass(type(forward), StaticFunction) else None


def _nothing() -> _Steps[None]:
    yield


def _is_prompt() -> bool:
    """Whether calls are captured as soon as they repeat, so that no clock chooses the moment."""
    return _settings.wait() or _settings.strict() or _native.is_explaining()


def _may_risk_more() -> bool:
    saved = sum(trial.saved_seconds() for trial in _kept)
    return counters.wasted_seconds <= saved + _MOST_WASTE * time.process_time()


def _may_improve(samples: list[float], plain: float) -> bool:
    """Whether to wait a little longer for the guards of a short call to settle."""
    is_cheap = len(samples) < _MOST_CAPTURED_SAMPLES and sum(samples) < _WORTH_TRYING
    return is_cheap and _median(samples[-_CAPTURED_SAMPLES:]) >= plain * _CLEAR_GAIN


def _median(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 2]


def _comparison(unit: str, captured: float, plain: float) -> str:
    return f"a {unit} takes {duration(captured)} captured, and {duration(plain)} plain"
