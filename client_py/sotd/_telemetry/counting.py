"""What this process has done since it started, or since `sotd.reset()`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from sotd import _native

_MOST_VERDICTS = 1000  # A job may make new Layers for ever.

Outcome = Literal["skipped", "on trial", "kept", "dropped"]


@dataclass(frozen=True)
class Verdict:
    """What has become of calls that repeat, and that the program has not marked."""

    name: str
    outcome: Outcome
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.outcome}, since {self.reason}"


@dataclass(frozen=True)
class Stats:
    translations: int  # Simulations that the daemon ran for this process.
    remote_hits: int  # Variants that it served without simulating.
    round_trips: int  # Times that a call waited for it.
    graphs: int  # Distinct non-empty graphs in the variants installed.
    breaks: int  # Distinct breaks in them.
    fallbacks: int  # Calls that ran wholly in the interpreter.
    captured_ops: int  # Ops executed inside graphs, over all calls.
    native_ops: int  # Those of them that ran in native regions.
    paddle_ops: int = 0  # Those of them that ran in Paddle's static programs.
    unmarked: tuple[Verdict, ...] = ()


class Counters:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.translations = 0
        self.remote_hits = 0
        self.round_trips = 0
        self.fallbacks = 0
        self.paddle_ops = 0
        self.compilations: dict[bytes, list[float]] = {}  # Their seconds, by graph.
        self.graphs: set[bytes] = set()
        self.breaks: set[Hashable] = set()
        self.verdicts: dict[int, Verdict] = {}  # By the number of the trial.
        self.wasted_seconds = 0.0  # On translations for captures that were dropped.

    def record(self, trial: int, verdict: Verdict) -> None:
        self.verdicts[trial] = verdict
        for oldest in list(self.verdicts)[:-_MOST_VERDICTS]:
            self.verdicts.pop(oldest, None)


counters = Counters()


def snapshot() -> Stats:
    captured_ops, native_ops = _native.op_counts()
    return Stats(
        translations=counters.translations,
        remote_hits=counters.remote_hits,
        round_trips=counters.round_trips,
        graphs=len(counters.graphs),
        breaks=len(counters.breaks),
        fallbacks=counters.fallbacks,
        captured_ops=captured_ops + counters.paddle_ops,
        native_ops=native_ops,
        paddle_ops=counters.paddle_ops,
        unmarked=tuple(counters.verdicts.values()),
    )


def reset() -> None:
    counters.clear()
    _native.reset_op_counts()
