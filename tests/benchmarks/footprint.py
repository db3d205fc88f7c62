"""The resident memory of this process, in megabytes."""

import ctypes
import gc
import re
from pathlib import Path


def resident(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def in_use() -> float:
    """Without mapped files, which processes share, and without what `malloc` has free."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return resident("RssAnon")


def start_new_peak() -> None:
    in_use()  # What earlier work left free is no part of what follows.
    Path("/proc/self/clear_refs").write_text("5")
