"""Breaks and fallbacks, in the user's terms."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from sotd._runtime import queries
from sotd.v1 import resume_pb2, translation_pb2

_STEPS = (resume_pb2.ResumePoint.STEP, resume_pb2.ResumePoint.STEP_INTO)


class GraphBreakError(RuntimeError):
    """A function that must be one graph is not."""


class FallbackError(RuntimeError):
    """A call would run in the interpreter, which SOTD_STRICT=1 or `check_no_fallback` forbids."""


class FallbackWarning(RuntimeWarning):
    """A function is no longer translated."""


@dataclass(frozen=True)
class Interruption:
    """A place where the interpreter takes over."""

    code: str  # Of the reason; docs/users/breaks.md lists them.
    detail: str
    file: str
    line: int
    falls_back: bool  # For the rest of the call, and not for one instruction.
    resume_kinds: tuple[str, ...]  # How the frames go on afterwards.
    hint: str = ""  # What helps.

    @property
    def is_warm_up(self) -> bool:
        """An optimizer makes its state in the interpreter. That is no fault, and passes."""
        return self.code == "first-use"

    @property
    def is_chosen(self) -> bool:
        """sotd could have done without the break, so no setting forbids it."""
        return self.code in ("growing-loop", "varying-loop")

    def __str__(self) -> str:
        detail = f": {self.detail}" if self.detail else ""
        return f"{self.file}:{self.line}: [{self.code}]{detail}"


def frames_of(variant: translation_pb2.Variant, values: list[Any]) -> list[tuple[CodeType, int]]:
    """Code and line, outermost first. `values` are those of the variant's guard nodes."""
    frames = [(values[frame.code_node], frame.line) for frame in variant.interruption.frames]
    return [(code, code.co_firstlineno + line) for code, line in frames]


def locate(
    variant: translation_pb2.Variant, frames: Sequence[tuple[CodeType, int]]
) -> Interruption:
    """Blames the innermost frame that is the user's."""
    users = [frame for frame in frames if not queries.library_file(frame[0])]
    places = [(code.co_filename, line) for code, line in users or frames]
    file, line = places[-1] if places else ("<unknown>", 0)
    kinds = (resume_pb2.ResumePoint.FromString(code.point).kind for code in variant.resume_code)
    names = (resume_pb2.ResumePoint.Kind.Name(k).lower() for k in kinds if k not in _STEPS)
    return Interruption(
        variant.interruption.code,
        variant.interruption.detail,
        file,
        line,
        falls_back=not variant.HasField("code"),
        resume_kinds=tuple(dict.fromkeys(names)),
        hint=variant.interruption.hint,
    )


def is_forbidden(interruption: Interruption, frames: Sequence[tuple[CodeType, int]]) -> bool:
    """By a `psdb.check_no_*` decorator, ours or Paddle's."""
    name = "NO_FALLBACK_CODES" if interruption.falls_back else "NO_BREAKGRAPH_CODES"
    modules = (sys.modules.get(module) for module in ("sotd.psdb", "paddle.jit.sot.psdb"))
    marked = [codes for module in modules if (codes := getattr(module, name, None))]
    return any(code in codes for code, _ in frames for codes in marked)
