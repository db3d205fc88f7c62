"""The worker's log, on standard error. Not `logging`, whose root logger trainers turn up."""

import os
import sys

from sotd import _settings
from sotd._telemetry.text import printable


def info(headline: str, *details: str) -> None:
    if _settings.log_level() in ("info", "debug") and sys.stderr is not None:
        lines = [f"sotd[{os.getpid()}] {headline}", *(f"    {line}" for line in details)]
        sys.stderr.write("".join(printable(line) + "\n" for line in lines))
