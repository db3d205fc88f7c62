"""Writes the table of reasons in docs/users/breaks.md, from translator/simulator/reasons.h."""

import ast
import re

from tests.support.workers import ROOT

PAGE = ROOT / "docs" / "users" / "breaks.md"
_HEADER = "| Code | Kind | Meaning | What helps |\n| --- | --- | --- | --- |\n"
_STRINGS = r'((?:\s*"(?:[^"\\]|\\.)*")+)'


def rows():
    source = (ROOT / "translator/simulator/reasons.h").read_text().replace("\\\n", "")
    found = re.findall(rf"X\(k\w+,{_STRINGS},\s*(true|false),{_STRINGS},{_STRINGS}\)", source)
    assert len(found) == source.count(" X(k") > 0
    for code, falls_back, meaning, hint in found:
        code, meaning, hint = (ast.literal_eval(f"({text})") for text in (code, meaning, hint))
        kind = "fallback" if falls_back == "true" else "break"
        yield f"| `{code}` | {kind} | {meaning} | {hint} |\n"


def updated_page():
    before, _, after = re.split(r"(^\| Code \|.*\n(?:\|.*\n)+)", PAGE.read_text(), flags=re.M)
    return before + _HEADER + "".join(rows()) + after


if __name__ == "__main__":
    PAGE.write_text(updated_page())
