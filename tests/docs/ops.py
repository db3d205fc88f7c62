"""Writes the tables of docs/contributors/ops.md, from translator/ops/table.inc."""

import dataclasses
import re

from tests.support.workers import ROOT

PAGE = ROOT / "docs" / "contributors" / "ops.md"
FOLDER = ROOT / "translator" / "ops"
_MARK = "<!-- The rest is written by `python -m tests.docs.ops`. -->\n"
_OP = r'OP\(k\w+, "(\w+)", (\w+), (\w+), (\w+), ([\w |]+), (\w+), '


@dataclasses.dataclass
class Row:
    file: str
    leaves: list
    name: str = ""  # Empty for a leaf without a form.
    form: str = ""
    lowering: str = ""
    saves: str = ""
    traits: str = ""
    folding: str = ""


def rows():
    text = (FOLDER / "table.inc").read_text()
    _, *sections = re.split(r"^// ---- (\S+)$", text, flags=re.M)
    for file, section in zip(sections[::2], sections[1::2], strict=True):
        for entry in re.findall(r"^(?:OP|LEAF)\(.*\n(?: .*\n)*", section, flags=re.M):
            line = " ".join(entry.split())
            leaves = re.findall(r'LEAF\("([^"]+)"', line)  # Not sotd's own, which have constants.
            yield Row(file, leaves, *(re.match(_OP, line).groups() if line[0] == "O" else ()))


def attributes_of(form):
    if form in ("None", "Unary"):
        return []
    source = (FOLDER / "forms.h").read_text()
    return re.search(rf"struct {form} {{.*?SOTD_FIELDS\((.*?)\)", source, re.S)[1].split(",")


def _code(words):
    return " ".join(f"`{word.strip()}`" for word in words)


def _family(title, family):
    yield f"\n## {title.capitalize()}\n\n"
    yield "| Op | Leaves | Attributes | Saves | Traits |\n| --- | --- | --- | --- | --- |\n"
    for row in (row for row in family if row.name):
        traits = [] if row.traits == "0" else row.traits.split("|")
        cells = [row.name], row.leaves, attributes_of(row.form), [row.saves], traits
        yield f"| {' | '.join(map(_code, cells))} |\n"
    if replayed := [leaf for row in family if not row.name for leaf in row.leaves]:
        yield f"\nWith a shape rule, but not compiled: {_code(replayed)}\n"


def updated_page():
    families = {}
    for row in rows():
        families.setdefault(row.file.partition("/")[0], []).append(row)
    tables = (line for title, family in families.items() for line in _family(title, family))
    return PAGE.read_text().partition(_MARK)[0] + _MARK + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(updated_page())
