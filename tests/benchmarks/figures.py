"""Writes a benchmark's figures into the manual.

Each run owns a section of the performance page, between `<!-- begin NAME -->` and
`<!-- end NAME -->`, and replaces only that. A section names its own command, commit and machine, so
the page stays true when only some are measured again. The README repeats a few sections' summaries.
"""

import argparse
import datetime
import importlib.metadata
import os
import platform
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/users/performance.md"
README = ROOT / "README.md"
CHART = ROOT / "docs/images/training.svg"
HEADLINES = ("first-run", "small-train", "small-infer", "inference", "science", "zoo-train")


@dataclass(frozen=True)
class Section:
    name: str
    command: str
    blocks: list[str]  # Paragraphs and tables. The first is the summary.

    def text(self):
        return "\n\n".join([*self.blocks, paragraph(provenance(self.command))])


def paragraph(text, **indents):
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False, **indents)


def table(header, rows):
    """Markdown, padded so that it also reads in a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, ["---"] * len(header), *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def number(value):
    """Three significant digits, or all those before the point."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def machine():
    info = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = info.get("flags", "").split()
    traits = [f"family {info['cpu family']}"] if "cpu family" in info else []
    traits.append("AVX-512" if "avx512f" in flags else "no AVX-512")
    cores = f"{len(os.sched_getaffinity(0))} {'virtual ' * ('hypervisor' in flags)}cores"
    return f"{cores} of an {info.get('model name', platform.machine())} ({', '.join(traits)})"


def commit():
    def git(*arguments):
        return subprocess.check_output(["git", "-C", ROOT, *arguments], text=True).strip()

    # Changes to the manual do not count, since the benchmark before this one has made some.
    is_changed = git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!*.md")
    return f"`{git('rev-parse', '--short', 'HEAD')}`{' with local changes' if is_changed else ''}"


def provenance(command):
    return (
        f"*Measured by `{command}` on {datetime.date.today()}, at commit {commit()}."
        f" Hardware: {machine()}. Python {platform.python_version()},"
        f" Paddle {importlib.metadata.version('paddlepaddle')}.*"
    )


def split(page, name):
    """What comes before a section, the section, and what comes after it."""
    found = re.fullmatch(
        rf"(.*<!-- begin {name} -->\n)(.*?)(<!-- end {name} -->.*)", page, re.DOTALL
    )
    if found is None:
        raise ValueError(f"the page has no section {name!r}")
    return found.groups()


def replace(page, name, text):
    before, _, after = split(page, name)
    return f"{before}\n{text}\n\n{after}"


def with_headlines(readme, page):
    summaries = (split(page, name)[1].strip().partition("\n\n")[0] for name in HEADLINES)
    items = (paragraph(each, initial_indent="- ", subsequent_indent="  ") for each in summaries)
    return replace(readme, "headlines", "\n".join(items))


def publish(section, write):
    print(*section.blocks, sep="\n\n", end="\n\n", flush=True)
    if write:
        PAGE.write_text(replace(PAGE.read_text(), section.name, section.text()))
        README.write_text(with_headlines(README.read_text(), PAGE.read_text()))


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--write", action="store_true", help=f"put the figures into {PAGE.name}")
    return parser
