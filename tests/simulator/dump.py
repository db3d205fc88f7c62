"""Makes the calls of golden files under the running Python, and prints their dumps as JSON.

A dump is what a user sees with SOTD_LOG_LEVEL=debug, less what differs from run to run, and with
the script as statements in place of its bytecode. Each call also runs plainly, in a second copy of
the file's globals, and the two must agree on the result, the output and those globals.
"""

import contextlib
import io
import json
import math
import os
import re
import sys
import traceback
import types
from pathlib import Path

import sotd
from sotd._backends.inspection import inspect_graph
from sotd._capture.records import guard_text, history
from sotd._telemetry import log
from tests.capture import sampling
from tests.simulator import script_text
from tests.simulator.golden_file import GoldenFile

_note = history.note
_REWRITES = (
    (r"^sotd\[\d+\] \S+: bytecode\n( .*\n)*", ""),
    (r"^sotd\[\d+\] \S+: (guards|SIR|script)$", r"  \1"),
    (r"^sotd\[\d+\] \S+: translated in [^;\n]*", "translated"),
    (r"; graph \w+ of \d+ ops?", ""),
    (r"at \S+\.txt:(\d+):", r"at line \1:"),
    (r"^( +(the digest of .*|.*numpy_version\(\)) is) \S+$", r"\1 ..."),
)


def note_with_script(variant, served, entry, roots, values, earlier, function):
    _note(variant, served, entry, roots, values, earlier, function)
    if variant.script is None:
        return
    message = variant.message
    text = guard_text.GuardText(message.guards, guard_text.root_names(entry, roots), values)
    outputs = inspect_graph(variant.graph_digest).outputs if variant.graph else ()
    parameters = [*map(text.name, message.code_inputs), *(f"%{each.value}" for each in outputs)]
    log.info(f"{function}: script", *script_text.statements(variant.script, parameters))


def tensor(*shape):
    import paddle

    return paddle.arange(math.prod(shape), dtype="float32").reshape(shape) - 1


def load(golden):
    names = {"__name__": golden.path.stem, "tensor": tensor}
    exec(compile(golden.source, golden.path, "exec"), names)
    return names


def observe(call, names, function):
    outcome = sampling.observe(lambda: eval(call, names, {"f": function}), ())
    fixed = types.ModuleType | types.FunctionType | type
    data = {k: v for k, v in names.items() if k[:2] != "__" and not isinstance(v, fixed)}
    return outcome, sampling.outline(data, {})


def dump(golden):
    plain_names, names = load(golden), load(golden)
    os.environ["SOTD_STRICT"] = "0" if names.get("FALLS_BACK") else "1"
    captured = sotd.to_static(names["f"])
    with contextlib.redirect_stderr(io.StringIO()) as written:
        for call in golden.calls:
            written.write(f">>> {call}\n")
            got = observe(call, names, captured)
            want = observe(call, plain_names, plain_names["f"])
            assert got == want, f"{call}:\n got {got}\nwant {want}"
    text = written.getvalue()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def outcome_of(path):
    try:
        return {"dump": dump(GoldenFile.read(path))}
    except Exception:
        return {"error": traceback.format_exc()}


if __name__ == "__main__":
    os.environ.update(SOTD_LOG_LEVEL="debug", SOTD_BACKEND="replay")
    history.note = note_with_script
    print(json.dumps({path.name: outcome_of(path) for path in map(Path, sys.argv[1:])}))
