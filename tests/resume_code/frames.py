"""Runs resume code with a plain Python stand-in for the native Suspension and dispatcher."""

import functools
import inspect
import sys
from types import CellType, FunctionType

from tests.support import tool
from tests.support.tool import ResumePoint

_PROLOGUE = {"CopyFreeVars", "MakeCell", "Resume"}
_METHOD_LOADS = {"LoadMethod", "LoadSuperMethod", "LoadSpecial"}
_STORES = {"StoreAttr", "StoreItem", "DeleteItem"}
_WITH_CALLEE = {"LoadAttr", "LoadItem", "Binary", "Compare", "Call", "EnterWith"}
_READ_THEIR_CALLER = super, locals, globals, sys._getframe


class Suspension:
    def __init__(self, point, values):
        self.point = point
        self.values = values

    def __class_getitem__(cls, parts):
        return cls(*parts)


class Callee(functools.partial):
    """Stands for the Suspension of an inlined frame."""


class Resume:
    def __class_getitem__(cls, top):
        return top() if type(top) is Callee else top


tool.stand_in("sotd._native.Suspension", Suspension)
tool.stand_in("sotd._native.Resume", Resume)


@functools.cache
def _as_kind(point, kind):
    message = ResumePoint.FromString(point)
    message.kind = kind
    return message.SerializeToString()


class Stepper:
    """Runs calls of one function in pieces. Each method returns a Suspension or the result."""

    def __init__(self, function):
        self.function = function
        self.listing = tool.dump(function.__code__)
        self.kinds_run = set()
        self._resume_code = functools.cache(functools.partial(tool.resume_code, function.__code__))

    def enter(self, *arguments):
        code = self.function.__code__
        bound = inspect.signature(self.function).bind(*arguments)
        bound.apply_defaults()
        slots = []
        for name in dict.fromkeys(code.co_varnames + code.co_cellvars):
            content = [bound.arguments[name]] if name in bound.arguments else []
            slots.append([CellType(*content)] if name in code.co_cellvars else content)
        slots += ([cell] for cell in self.function.__closure__ or ())
        point = ResumePoint(
            kind=ResumePoint.AFTER_CALL,
            instruction=next(
                i for i, words in enumerate(self.listing) if words[0] not in _PROLOGUE
            ),
            bound_slots=map(bool, slots),
        )
        return Suspension(point.SerializeToString(), [slot[0] for slot in slots if slot])

    def run(self, frame):
        code, closure, successors, shortcuts = self._resume_code(frame.point)
        self.kinds_run.add(ResumePoint.FromString(frame.point).kind)
        cells = tuple(frame.values[index] for index in closure)
        top = frame.values[-1] if len(shortcuts) == 2 else None
        result = FunctionType(code, self.function.__globals__, closure=cells)(frame.values)
        assert not frame.values
        assert type(result) is not Suspension or result.point in successors
        if type(top) is bool:
            assert result.point == shortcuts[top]
        assert len(shortcuts) != 1 or shortcuts == successors
        return result

    def step(self, frame):
        return self.run(Suspension(_as_kind(frame.point, ResumePoint.STEP), frame.values))

    def interlude(self, frame, is_included):
        """A step that goes on through the chosen instructions."""
        point = ResumePoint.FromString(_as_kind(frame.point, ResumePoint.STEP))
        handlers = [w[w.index("except") + 1] if "except" in w else None for w in self.listing]
        own = handlers[point.instruction]
        point.interlude[:] = (i for i, h in enumerate(handlers) if h == own and is_included(i))
        return self.run(Suspension(point.SerializeToString(), frame.values))

    def call_in_interludes(self, arguments, is_included):
        frame = self.enter(*arguments)
        while type(frame) is Suspension:
            frame = self.interlude(frame, is_included)
        return frame

    def step_by_callee(self, frame):
        """As `step`, but leaves the instruction at an INLINED point if it can have a callee."""
        point = ResumePoint.FromString(frame.point)
        name, *operands = self.listing[point.instruction]
        if name == "Call" and (waiting := self._defer_call(frame, point, operands)):
            return self.run(waiting)
        after = self.step(frame)
        if type(after) is not Suspension or name not in _WITH_CALLEE | _METHOD_LOADS | _STORES:
            return after
        nulls = list(ResumePoint.FromString(after.point).stack_nulls)
        if name in _METHOD_LOADS:
            nulls[-2:] = [False]
        elif name in _STORES:
            nulls.append(False)
            after.values.append("dropped")
        after.values[-1] = Callee([after.values[-1]].pop)
        return self.run(self._awaiting(point, nulls, after.values))

    def _defer_call(self, frame, point, operands):
        """Takes the call off the stack, so that it runs, and raises, within `resume`."""
        after = ResumePoint.FromString(
            self._resume_code(_as_kind(frame.point, ResumePoint.STEP))[2][0]
        )
        first = sum(after.bound_slots) + list(after.stack_nulls).count(False) - 1
        function, *arguments = frame.values[first:]
        if not callable(function) or any(function is f for f in _READ_THEIR_CALLER):
            return None
        keywords = {word[:-1]: arguments.pop() for word in operands[::-1] if word.endswith("=")}
        frame.values[first:] = [Callee(function, *arguments, **dict(reversed(keywords.items())))]
        return self._awaiting(point, after.stack_nulls, frame.values)

    @staticmethod
    def _awaiting(point, nulls, values):
        point.kind = ResumePoint.STEP_INTO
        point.stack_nulls[:] = nulls
        return Suspension(point.SerializeToString(), values)

    def call(self, arguments, steps, by_callee=False):
        """Takes so many single steps and runs the rest at once. Also sets `steps_taken`."""
        frame = self.enter(*arguments)
        self.steps_taken = 0
        while type(frame) is Suspension and self.steps_taken < steps:
            self.steps_taken += 1
            last = self.steps_taken == steps
            frame = self.step_by_callee(frame) if by_callee and last else self.step(frame)
        return self.run(frame) if type(frame) is Suspension else frame
