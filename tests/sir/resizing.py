"""Builds a graph once with symbolic sizes, and checks its claims against eager at other sizes."""

import dataclasses
import itertools
import random

import paddle

from tests.sir import oracle
from tests.support import graphs, sizes

OTHER_SIZES = 4


@dataclasses.dataclass
class Step:
    op: object
    function: object
    args: tuple
    kwargs: dict
    metas: dict  # Of its results, by number.
    contents: dict


class SymbolicOracle(oracle.Oracle):
    """Each size of an input is a symbol of at least 1, and sizes that are equal share theirs."""

    def __init__(self):
        super().__init__()
        self.steps = []
        self.inputs = {}  # Their metas, by number.

    def adopt(self, tensor):
        if 0 not in tensor.shape:
            shape = [size and self.symbol(f"n{size}", size, 1) for size in tensor.shape]
            self.add_symbolic(tensor, shape)
            self.inputs[self.number_of(tensor)] = self.predicted_meta(self.number_of(tensor))
        return tensor

    def on_leaf(self, callee, run, args, kwargs):
        count = len(self.ops)
        result = super().on_leaf(callee, run, args, kwargs)
        for op in self.ops[count:]:
            numbers = [claim["value"] for claim in op.results]
            metas = {number: self.predicted_meta(number) for number in numbers}
            contents = {number: self.contents(number) for number in numbers}
            self.steps.append(Step(op, run.func, args, kwargs, metas, contents))
        return result

    def other_lengths(self, traced, generator):
        """Some values for the symbols that the guards allow, but today's."""
        today = {name: self.hints()[number] for name, number in self.symbols.items()}
        choices = [[size, size, 1, 2, size + 1, size * 2, size + 7] for size in today.values()]
        drawn = {tuple(map(generator.choice, choices)) for _ in range(40)} - {(*today.values(),)}
        candidates = [dict(zip(today, each, strict=True)) for each in sorted(drawn)]
        generator.shuffle(candidates)
        return list(itertools.islice(filter(traced.holds_at, candidates), OTHER_SIZES))

    def rerun(self, lengths):
        values = {number: lengths[name] for name, number in self.symbols.items()}
        objects = {number: _made(meta, values) for number, meta in self.inputs.items()}

        def resized(item):
            if isinstance(item, paddle.Tensor):
                return objects.get(self.number_of(item), item)
            if isinstance(item, sizes.Symbolic):
                return sizes.evaluate(item.size, values)
            if type(item) is slice:
                return slice(*resized((item.start, item.stop, item.step)))
            return type(item)(map(resized, item)) if type(item) in (list, tuple) else item

        for step in self.steps:
            args = graphs.plain(resized(step.args))
            kwargs = {name: graphs.plain(resized(item)) for name, item in step.kwargs.items()}
            where = f"{step.op.callee} at {lengths}"
            try:
                _store(step.op.result, step.function(*args, **kwargs), objects)
            except Exception as error:
                assert step.op.can_raise, f"{where} raised {error}"
                return
            for number, meta in step.metas.items():
                if number in objects:
                    oracle.check_tensor(objects[number], meta, step.contents[number], values, where)


def _made(meta, values):
    meta = oracle.evaluated(meta, values)
    order = sorted(range(len(meta.shape)), key=lambda axis: -meta.strides.items[axis])
    made = oracle.tensor(*meta.shape, dtype=meta.dtype)
    if "int" in meta.dtype:  # Some kernels do not check positions.
        made = paddle.zeros_like(made)
    if 0 not in meta.shape and list(meta.strides.items) != made.strides:
        made = oracle.tensor(*(meta.shape[axis] for axis in order), dtype=meta.dtype)
        made = made.as_strided(list(meta.shape), list(meta.strides.items))
    made.stop_gradient = meta.stop_gradient
    return made


def _store(pattern, result, objects):
    if pattern.HasField("value"):
        objects[pattern.value] = result
    for i, item in enumerate([*pattern.list.items, *pattern.tuple.items]):
        _store(item, result[i], objects)


def check(source):
    """Returns the traced graph and the other sizes that it was checked at, or None if refused."""
    checker = SymbolicOracle()
    if oracle.run(source, checker) != "accepted":
        return None
    traced = checker.finish([])
    others = checker.other_lengths(traced, random.Random(0))
    for lengths in others:
        with paddle.enable_grad():
            checker.rerun(lengths)
    return traced, others
