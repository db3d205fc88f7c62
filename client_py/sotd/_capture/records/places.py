"""Tells the user's own code from what is installed."""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType, FrameType

from sotd._runtime import queries

_GENERATED = "<sotd"


def is_users(code: CodeType) -> bool:
    file = code.co_filename
    return not (file.startswith(_GENERATED) or "-packages" in file or queries.library_file(code))


def frames_of_user(frame: FrameType | None) -> Iterator[FrameType]:
    """From the innermost on."""
    while frame is not None:
        if is_users(frame.f_code):
            yield frame
        frame = frame.f_back


def innermost_of_user(frame: FrameType | None) -> tuple[str, int]:
    """A file and a line, or ("", 0)."""
    frame = next(frames_of_user(frame), None)
    return (frame.f_code.co_filename, frame.f_lineno or 0) if frame else ("", 0)
