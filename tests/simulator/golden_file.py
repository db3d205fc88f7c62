"""The format of golden/*.txt.

    # What this file shows.
    def f(x): ...      Python source, which defines `f`
    --- call
    f(tensor(2, 3))    one expression a line, in which `f` is captured
    --- expect
    ...                the dump of those calls
    --- expect 3.10
    ...                the dump under the Pythons named, only if it is another

`tensor(*shape)` makes a tensor, for a file that imports Paddle. A fallback is an error, unless the
source sets `FALLS_BACK = True`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

PATHS = sorted(Path(__file__).with_name("golden").glob("*.txt"))


@dataclass
class GoldenFile:
    path: Path
    source: str
    calls: list[str]
    default: str
    by_version: dict[str, str]

    @classmethod
    def read(cls, path):
        source, *parts = re.split(r"^--- (.*)\n", path.read_text(), flags=re.MULTILINE)
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        calls, default = sections.pop("call").splitlines(), sections.pop("expect", "")
        by_version = {v: dump for title, dump in sections.items() for v in title.split()[1:]}
        return cls(path, source, calls, default, by_version)

    @property
    def needs_paddle(self):
        """NumPy comes with it."""
        return bool(re.search(r"^import (paddle|numpy)", self.source, re.MULTILINE))

    def expected(self, version):
        return self.by_version.get(version, self.default)

    def refresh(self, dumps):
        """Takes a dump for each version that was run. Any other keeps its own section, if any."""
        groups = {}
        for version, dump in sorted((self.by_version | dumps).items()):
            groups.setdefault(dump, []).append(version)
        default = max(groups, key=lambda dump: (len(groups[dump]), groups[dump][-1]))
        sections = {"call": "".join(f"{call}\n" for call in self.calls), "expect": default}
        sections |= {f"expect {' '.join(groups[d])}": d for d in groups if d != default}
        text = "".join(f"--- {title}\n{body}" for title, body in sections.items())
        self.path.write_text(self.source + text)
