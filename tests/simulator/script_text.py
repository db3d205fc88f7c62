"""A variant's script as Python statements. Its bytecode differs in every Python; these do not.

A script is straight-line code that makes each call as `Shield[callee, *arguments, keywords]`. So it
can be run on names in place of values, with a Shield that only writes the calls down.
"""

import re
import types

from sotd import _native
from sotd._capture.records import guard_text
from sotd.v1.resume_pb2 import ResumePoint


class Name(str):
    """Stands for a value, and is shown without quotes."""


class Recorder:
    def __init__(self):
        self.statements = []
        self._lists = {}  # By id. A list has a name, since later calls may fill it.

    def __getitem__(self, call):
        callee, *arguments, keywords = call
        if callee is _native.Suspension:
            # The rest of a resume point is an index into this Python's instructions.
            arguments[0] = Name(ResumePoint.Kind.Name(ResumePoint.FromString(arguments[0]).kind))
            arguments[1] = tuple(arguments[1])
        labels = [""] * (len(arguments) - len(keywords)) + [f"{name}=" for name in keywords]
        shown = (label + self.show(each) for label, each in zip(labels, arguments, strict=True))
        return self._assign(f"{self.show(callee)}({', '.join(shown)})")

    def show(self, value):
        if type(value) is Name:
            return value
        if type(value) is tuple:
            return f"({', '.join(map(self.show, value))}{',' * (len(value) == 1)})"
        if type(value) is not list:
            return guard_text.show(value)
        if id(value) not in self._lists:
            self._lists[id(value)] = value, self._assign(f"[{', '.join(map(self.show, value))}]")
        return self._lists[id(value)][1]

    def _assign(self, expression):
        name = Name(f"v{len(self.statements)}")
        self.statements.append(f"{name} = {expression}")
        return name


def statements(script, parameters):
    recorder = Recorder()
    constants = tuple(recorder if each is _native.Shield else each for each in script.co_consts)
    function = types.FunctionType(script.replace(co_consts=constants), {})
    result = recorder.show(function(*map(Name, parameters)))
    lines = [*recorder.statements, f"return {result}"]
    mentions = re.findall(r"\bv\d+\b", "\n".join(lines))
    return [
        line.partition(" = ")[2] if mentions.count(f"v{index}") == 1 and line[0] == "v" else line
        for index, line in enumerate(lines)
    ]
