"""Compiles functions of tensors as the daemon does, for any target, and compares them with eager.

Many cases share one graph, so that the C++ compiler starts once for all of them.
"""

import dataclasses
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import paddle

from sotd._backends import host, plans
from sotd._capture import static_function  # noqa: F401  A backward may capture its own derivative.
from sotd.v1.plan_pb2 import Plan, Target
from sotd.v1.sir_pb2 import Graph
from tests.support import graphs, needs
from tests.support.workers import ROOT

ALL_VECTORS = Target.Vectors.keys()
SEED = 7
NOISE = 3e-6  # What is left of terms near 1 that should cancel.
FINER = 1e-8  # What tolerances are multiplied by while float64 is the default dtype.
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 3, -3, 6, 0.5, -2.5, 1e-9]


def target_for(vectors=None, **changes):
    target = Target()
    target.CopyFrom(host.target())
    if vectors is not None:
        target.vectors = Target.Vectors.Value(vectors)
    for name, value in changes.items():
        setattr(target, name, value)
    return target


@dataclasses.dataclass
class Compiled:
    plan: Plan | None
    source: str
    dump: str
    replay: Plan
    flags: list[str] = dataclasses.field(default_factory=list)  # For the target's own CPU.
    routines: str = ""
    run: Callable[[], list] | None = None  # After `check`: gives the outputs of each case again.

    @property
    def regions(self):
        return [step.region for step in self.plan.steps if step.HasField("region")]

    @property
    def backwards(self):
        return [step.backward for step in self.plan.steps if step.HasField("backward")]

    @property
    def tasks(self):
        programs = [r.forward for r in self.regions] + [b.program for b in self.backwards]
        return [task for program in programs for task in program.tasks]

    @property
    def callees(self):
        return [step.call.callee for step in self.plan.steps if step.HasField("call")]


def routines_of(command, source):
    """Their object, which all runs of the tests share."""
    digest = hashlib.sha256(repr(command).encode() + source.read_bytes()).hexdigest()
    path = ROOT / "build" / "routines" / f"{digest}.o"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, source, "-o", partial], check=True)
        partial.replace(path)
    return path


def compile_graph(graph, target, even_if_small=True, compiler="g++"):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "graph").write_bytes(graph)
        (folder / "target").write_bytes(target.SerializeToString())
        planner = needs.tool("native_planner")
        subprocess.run([planner, folder, *["--even-if-small"] * even_if_small], check=True)
        dump = (folder / "dump").read_text()
        replay = Plan.FromString((folder / "replay").read_bytes())
        if not (folder / "plan").exists():
            return Compiled(None, "", dump, replay)
        flags = (folder / "flags").read_text().split()
        # The plan and the kernels stay those of the target. The compiler splits their vectors.
        lower = ["-march=x86-64", "-mno-avx"] * (target.vectors > host.target().vectors)
        unknown = (folder / "flags_for_gcc").read_text().split() if "clang" in compiler else []
        command = [compiler, *(each for each in flags if each not in unknown), *lower]
        subprocess.run([*command, "source.cc", "-o", "kernels.o"], cwd=folder, check=True)
        objects = "kernels.o", routines_of(command, folder / "routines.cc")
        link = compiler, "-shared", "-nostdlib", "-Wl,--gc-sections", *objects, "-o", "kernels.so"
        subprocess.run(link, cwd=folder, check=True)
        plan = Plan.FromString((folder / "plan").read_bytes())
        plan.shared_object = (folder / "kernels.so").read_bytes()
        source, routines = ((folder / name).read_text() for name in ("source.cc", "routines.cc"))
        return Compiled(plan, source, dump, replay, flags, routines)


def tensor(values, needs_gradient=True):
    values = np.asarray(values)
    if values.dtype.kind != "f":
        return paddle.to_tensor(values)
    return paddle.to_tensor(
        values.astype(paddle.get_default_dtype()), stop_gradient=not needs_gradient
    )


def normal(*shape, needs_gradient=True):
    return tensor(np.random.standard_normal(shape), needs_gradient)


def constant(*shape):
    return normal(*shape, needs_gradient=False)


class Case:
    """A call. `state` lists the tensors that it writes; `leaves` those it reads, but arguments.

    Each element may be off by `tolerance` times its own size, plus an absolute `floor`.
    """

    def __init__(self, name, function, *arguments, leaves=(), state=(), tolerance=2e-5, floor=None):
        self.name = name
        self.function = function
        self.arguments = arguments
        self.leaves = leaves
        self.state = state
        self.tolerance = tolerance
        self.floor = floor

    def observe(self, outputs):
        inputs = *graphs.tensors_in(self.arguments), *self.leaves
        sources = [x for x in inputs if not x.stop_gradient]
        seen = {}
        for i, y in enumerate(outputs):
            seen[f"output {i}"] = y.numpy()
            seen[f"flags {i}"] = np.array([y.stop_gradient, *y.strides])
            if y.stop_gradient or not sources:
                continue
            weights = np.cos(np.arange(y.size, dtype=seen[f"output {i}"].dtype) + 1).reshape(
                y.shape
            )
            gradients = paddle.grad(
                y, sources, paddle.to_tensor(weights), retain_graph=True, allow_unused=True
            )
            for j, gradient in enumerate(gradients):
                if gradient is not None:
                    seen[f"gradient of output {i} by input {j}"] = gradient.numpy()
        return seen | {f"state {i}": x.numpy() for i, x in enumerate(self.state)}

    def floor_for(self, expected):
        """By default, a sum that nearly cancels may have the error of a typical one."""
        if self.floor is not None:
            return self.floor
        sizes = np.sort(abs(expected[np.isfinite(expected) & (expected != 0)]))
        typical = float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0
        return max(typical * self.tolerance / 2, NOISE)

    def differences(self, want, got):
        if odd := want.keys() ^ got.keys():
            return [f"{self.name}: only one side has {sorted(odd)}"]
        found = []
        for key, expected in want.items():
            try:
                if expected.dtype.kind != "f":
                    np.testing.assert_array_equal(got[key], expected, strict=True)
                    continue
                scale = FINER if paddle.get_default_dtype() == expected.dtype == "float64" else 1
                bounds = self.tolerance * scale, self.floor_for(expected) * scale
                np.testing.assert_allclose(got[key], expected, *bounds, strict=True)
            except AssertionError as error:
                found.append(f"{self.name}: {key}: {error}")
        return found


def run_compiled(function, *arguments):
    traced = graphs.trace(function, *arguments)
    return plans.load_graph(compile_graph(traced.graph, target_for()).plan).run(*traced.inputs)


def with_frozen(traced, tensors):
    graph = Graph.FromString(traced.graph)
    for given, x in zip(graph.inputs, traced.inputs, strict=True):
        given.is_frozen = any(x is each for each in tensors)
    return graph.SerializeToString()


def check(
    *cases,
    vectors=None,
    even_if_small=True,
    compiles=True,
    frozen=(),
    compiler="g++",
    **target_changes,
):
    """Asserts that the compiled cases match eager in all that they return, write and draw.

    Without `compiles`, they must be left wholly to replay, which is compared instead.
    """
    target = target_for(vectors, **target_changes)
    saved = [(x, x.numpy()) for case in cases for x in case.state]
    results = []

    def run_all():
        results.extend(graphs.tensors_in(case.function(*case.arguments)) for case in cases)
        return results

    paddle.seed(SEED)
    traced = graphs.trace(run_all)
    next_draw = paddle.rand([1]).item()
    wanted = [case.observe(outputs) for case, outputs in zip(cases, results, strict=True)]
    compiled = compile_graph(with_frozen(traced, frozen), target, even_if_small, compiler)
    assert (compiled.plan is not None) == compiles, f"compiles is not {compiles}:\n{compiled.dump}"

    for x, values in saved:
        x.set_value(values)
    paddle.seed(SEED)
    graph = plans.load_graph(compiled.plan or compiled.replay)

    def run():
        outputs = iter(graph.run(*traced.inputs))
        return [[next(outputs) for _ in result] for result in results]

    compiled.run, found = run, run()
    assert paddle.rand([1]).item() == next_draw
    differences = []
    for case, want, outputs in zip(cases, wanted, found, strict=True):
        differences += case.differences(want, case.observe(outputs))
    assert not differences, "\n".join(differences)
    return compiled


def check_native(*cases, **options):
    compiled = check(*cases, **options)
    assert not compiled.callees, compiled.callees
    return compiled


def check_sizes(cases, argument_lists, axes, vectors=None, against_replay=False, frozen=()):
    """Compiles the cases once, with these `axes` symbolic, and checks them on each of the lists.

    Every case takes all the arguments. Returns the compilation, and the lists that the graph's
    guards let through.
    """
    counts = []

    def run_all(*arguments):
        results = [graphs.tensors_in(case.function(*arguments)) for case in cases]
        counts[:] = map(len, results)
        return graphs.tensors_in(results)

    traced = graphs.trace(run_all, *argument_lists[0], axes=axes)
    compiled = compile_graph(with_frozen(traced, frozen), target_for(vectors))
    native, replay = map(plans.load_graph, (compiled.plan, compiled.replay))
    saved = [(x, x.numpy()) for case in cases for x in case.state]

    def observe(arguments, run):
        for x, values in saved:
            x.set_value(values)
        paddle.seed(SEED)
        outputs = iter(run())
        for case, count in zip(cases, counts, strict=True):
            case.arguments = arguments
            yield case.observe([next(outputs) for _ in range(count)])

    served = [arguments for arguments in argument_lists if traced.holds_for(*arguments)]
    for arguments in served:
        inputs = traced.inputs_for(*arguments)
        oracle = partial(replay.run, *inputs) if against_replay else partial(run_all, *arguments)
        wanted = list(observe(arguments, oracle))
        got = observe(arguments, partial(native.run, *inputs))
        pairs = zip(cases, wanted, got, strict=True)
        differences = [line for case, *pair in pairs for line in case.differences(*pair)]
        sizes = [getattr(argument, "shape", argument) for argument in arguments]
        assert not differences, "\n".join([f"at {sizes}", *differences])
    return compiled, served
