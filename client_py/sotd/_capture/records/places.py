"""Tells the user's own code from what is installed."""

from __future__ import annotations

from types import CodeType, FrameType

from sotd._runtime import queries

_GENERATED = "<sotd"


def is_users(code: CodeType) -> bool:
    file = code.co_filename
    return not (file.startswith(_GENERATED) or "-packages" in file or queries.library_file(code))


def innermost_of_user(frame: FrameType | None) -> tuple[str, int]:
    """A file and a line, or ("", 0)."""
    while frame is not None and not is_users(frame.f_code):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno or 0) if frame else ("", 0)
