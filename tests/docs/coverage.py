"""Writes the table of docs/users/ops.md: what becomes of each of Paddle's ops."""

import collections
import inspect
import re

import paddle
from paddle.base import core

from sotd._answers import inference
from tests.docs import ops
from tests.sir import survey
from tests.support import graphs
from tests.support.workers import ROOT

PAGE = ROOT / "docs" / "users" / "ops.md"
_MARK = "<!-- The rest is written by `python -m tests.docs.coverage`. -->\n"
_LEARNED = "captured", "The size of its result depends on data"


def names():
    """Without backwards, and without the twins that write in place."""
    every = {n for n in paddle._C_ops.__all__ if inspect.isbuiltin(getattr(paddle._C_ops, n))}
    is_internal = re.compile(r"^_|^get_core|_grad_?$").search
    return sorted(n for n in every if not is_internal(n) and not (n[-1] == "_" and n[:-1] in every))


def by_table():
    """An op's first row is for dense tensors, and any other for sparse ones."""
    verdicts = {}
    for row in reversed([*ops.rows()]):
        verdict = ("compiled", "") if row.name else ("captured", "It has no lowering")
        verdicts |= dict.fromkeys(row.leaves, _LEARNED if "kSizedByData" in row.traits else verdict)
    return verdicts


def by_inference(name, seen):
    """`seen` is what became of its calls in the examples of Paddle's docstrings."""
    try:
        graphs.check_inferable(inference.declaration_of(core, name))
    except graphs.RefusedError as refusal:
        seen = {str(refusal).split(": ")[-1]}
    if not seen or survey.ENTERS in seen:
        return "captured", "It has no shape rule, so Paddle infers its shapes"
    reason = min(seen)
    return (
        _LEARNED if reason in survey.SIZED_BY_DATA else ("breaking", reason[0].upper() + reason[1:])
    )


def updated_page():
    seen, table = survey.run_examples(survey.MODULES)[0], by_table()
    verdicts = {name: table.get(name) or by_inference(name, seen[name]) for name in names()}
    counts = collections.Counter(status for status, _ in verdicts.values())
    summary = ", ".join(
        f"{counts[each]} are {each}" for each in ("compiled", "captured", "breaking")
    )
    rows = (f"| `{name}` | {status} | {why} |\n" for name, (status, why) in verdicts.items())
    head = f"\nOf {len(verdicts)} ops, {summary}.\n\n| Op | It is | Reason |\n| --- | --- | --- |\n"
    return PAGE.read_text().partition(_MARK)[0] + _MARK + head + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(updated_page())
