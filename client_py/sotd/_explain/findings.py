"""The report as plain data. Its JSON has the same names."""

from __future__ import annotations

from dataclasses import dataclass, field

from sotd._telemetry.counting import Verdict
from sotd._telemetry.times import Parts


@dataclass
class Variant:
    starts: str  # "call", or after which break.
    graph: str  # Its id, or "".
    ends: str  # "return", or at which break.
    runs: int
    guards: int
    was_cached: bool
    seconds: float  # That a call waited for it.
    bytecode: str


@dataclass
class Function:
    name: str
    file: str
    line: int
    # The same if it is the user's, and otherwise where the user's code first called it.
    users_file: str = ""
    users_line: int = 0
    calls: int = 0
    fallbacks: int = 0
    translations: int = 0
    cache_hits: int = 0  # Variants that the daemon had.
    translation_seconds: float = 0  # For both.
    waited_seconds: float = 0  # For those and for compilations, within the time of the report.
    compilations: int = 0
    compilation_seconds: float = 0
    variants: list[Variant] = field(default_factory=list)


@dataclass
class Input:
    name: str
    type: str
    from_graph: str  # The id of the graph that made it, or "".


@dataclass
class Op:
    name: str
    operands: list[int]  # Values. The graph's inputs are the first.
    results: list[int]
    type: str
    refusal: str  # Why the compiler left it to Paddle, or "".


@dataclass
class Graph:
    id: str
    function: str
    size: int  # In ops.
    native_ops: int
    backend: str
    note: str  # Why it is on replay, its precision, or why `ops`, `sir` and `kernels` are empty.
    runs: int
    seconds: float  # Of all runs, forward only.
    best_seconds: float  # Or 0, if no single run was timed.
    parts: Parts  # Of all runs, and their backwards.
    inputs: list[Input]
    new_inputs: int  # Tensors that no graph made, and no earlier graph of the call took.
    ops: list[Op]
    outputs: list[int]
    sir: str
    kernels: str


@dataclass
class Break:
    code: str
    detail: str
    hint: str
    file: str
    line: int
    source: str
    expression: str  # The part of it that breaks, or "".
    falls_back: bool
    runs: int
    seconds: float  # In the interpreter.
    stack: list[str]  # Outermost first.
    interpreted: list[str]  # The user's functions that ran eagerly there.


@dataclass
class Retranslation:
    function: str
    starts: str  # As in Variant.
    guard: str
    old: str
    new: str


@dataclass
class Source:
    file: str
    first_line: int
    lines: list[str]
    is_installed: bool  # It belongs to a library, such as a model zoo.


@dataclass
class Advice:
    seconds: float  # The most that the change could gain.
    file: str
    line: int
    source: str
    cause: str
    change: str


@dataclass
class Findings:
    wall_seconds: float = 0
    parts: Parts = field(default_factory=Parts)
    timeline: list[Parts] = field(default_factory=list)  # Periods that follow each other.
    advice: list[Advice] = field(default_factory=list)  # The greatest gain first.
    why_nothing: str = ""  # If a program had no graph.
    functions: list[Function] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)  # In the order of their first runs.
    breaks: list[Break] = field(default_factory=list)
    retranslations: list[Retranslation] = field(default_factory=list)
    unmarked: list[Verdict] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)

    def add_break(self, new: Break) -> None:
        for old in self.breaks:
            if (old.file, old.line, old.code, old.detail) == (
                new.file,
                new.line,
                new.code,
                new.detail,
            ):
                old.runs += new.runs
                old.seconds += new.seconds
                old.interpreted = list(dict.fromkeys(old.interpreted + new.interpreted))
                return
        self.breaks.append(new)
