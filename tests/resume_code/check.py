"""Compares calls that are cut into pieces with plain calls, on the running interpreter."""

import dis
import itertools
import math
import random
import sys
import traceback

from tests.random_programs import generator
from tests.random_programs.observe import difference, observe
from tests.resume_code import samples
from tests.resume_code.frames import Stepper
from tests.support import tool
from tests.support.tool import ResumePoint

_HOT = 70  # Calls after which every version has specialized the code.


def outcome(function, call, n):
    log = samples.Log()
    try:
        return call(log, n), log
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            (frame.lineno, getattr(frame, "colno", None), getattr(frame, "end_colno", None))
            for frame in frames
            if frame.name == function.__name__
        ]
        return type(error), str(error), repr(error.__cause__), places, log


def compare(stepper, n, steps, by_callee=False):
    function = stepper.function
    expected = outcome(function, function, n)
    actual = outcome(function, lambda *given: stepper.call(given, steps, by_callee), n)
    assert actual == expected, (function.__name__, n, steps, by_callee, actual, expected)


def every_point():
    kinds = set()
    for function in samples.SAMPLES:
        stepper = Stepper(function)
        for n in range(4):
            compare(stepper, n, math.inf)
            for steps in range(stepper.steps_taken + 1):
                compare(stepper, n, steps)
                compare(stepper, n, steps, by_callee=True)
        kinds |= stepper.kinds_run
    assert kinds == set(ResumePoint.Kind.values())


def interludes():
    for function, period in itertools.product(samples.SAMPLES, (7, 23, 10_000)):
        stepper = Stepper(function)

        def call(*given, stepper=stepper, period=period):
            return stepper.call_in_interludes(given, lambda index: index % period)

        for n in range(4):
            expected, actual = outcome(function, function, n), outcome(function, call, n)
            assert actual == expected, (function.__name__, n, period, actual, expected)


def hot():
    for function in samples.SAMPLES:
        stepper = Stepper(function)
        for call in range(_HOT):
            compare(stepper, call % 4, steps=3)


def random_programs(count=12):
    for seed in range(int(count)):
        source = str(generator.generate(seed, tensors=False))
        numbers = random.Random(seed)

        def in_pieces(function, numbers=numbers):
            stepper = Stepper(function)
            return lambda *given: stepper.call(given, numbers.randrange(150), by_callee=True)

        runs = [observe(source, seed, wrap, breakgraph=int) for wrap in (lambda f: f, in_pieces)]
        assert not difference(*runs), f"seed {seed}: {difference(*runs)}\n{source}"


def unusual_frames():
    stepper = Stepper(samples.without_variables)
    for steps in range(10):
        assert stepper.call((), steps) == 2

    wide = Stepper(samples.wide)
    start = wide.enter([], 1)
    point = ResumePoint.FromString(start.point)
    point.instruction = next(
        i for i, w in enumerate(wide.listing) if w[:2] == ["StoreLocal", "v298"]
    )
    point.bound_slots[:] = [slot < 301 for slot in range(len(point.bound_slots))]
    point.stack_nulls[:] = False, False
    start.point = point.SerializeToString()
    start.values += [*range(299), iter(()), 0]
    assert wide.run(wide.step(start)) == (1, 1300)


def refusals():
    def refused(function, reason, **fields):
        try:
            tool.resume_code(function.__code__, ResumePoint(**fields).SerializeToString())
        except tool.RefusedError as error:
            assert "INVALID_ARGUMENT" in str(error) and reason in str(error), error
        else:
            raise AssertionError(f"not refused: {reason}")

    def index_of(function, word):
        return next(i for i, words in enumerate(tool.dump(function.__code__)) if word in words)

    def negate(x):
        return -x

    refused(dis.findlinestarts, "generator")
    refused(negate, "no such instruction", instruction=99)
    refused(negate, "kind", kind=99)
    refused(negate, "number of slots")
    refused(negate, "depth", bound_slots=[True], stack_nulls=[False])
    unary = index_of(negate, "Unary")
    refused(negate, "NULL", instruction=unary, bound_slots=[True], stack_nulls=[True])
    refused(negate, "interlude", bound_slots=[True], interlude=[99])
    refused(negate, "no callee", kind=ResumePoint.STEP_INTO, instruction=unary + 1)
    refused(samples.handlers, "being handled", instruction=index_of(samples.handlers, "(handler)"))
    refused(samples.Log.plain_super, "no cell", bound_slots=[True, True, False])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
