"""What this process has done since it started, or since `sotd.reset()`."""

from collections.abc import Hashable
from dataclasses import dataclass

from sotd import _native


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
    )


def reset() -> None:
    counters.clear()
    _native.reset_op_counts()
