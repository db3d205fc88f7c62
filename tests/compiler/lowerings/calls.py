"""Cases that are written as one Python expression each, for tables of many."""

import warnings

import numpy as np

from tests.compiler import writes
from tests.compiler.harness import Case, tensor
from tests.sir import oracle
from tests.support import graphs

FAR = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 3, -3, 0.5, 30, -30, 86, -86, 200, -200]


def assigned(x, index, value):
    x[index] = value
    return x


class Call(Case):
    """The expression makes its inputs with these, which give the same tensors in each evaluation:

    t(*shape) has normal numbers, p(*shape) probabilities, and e(*shape) the values of FAR in turn.
    v(values, dtype) has the given ones. Floats need a gradient unless `grad=False`.
    """

    def __init__(self, source, **options):
        super().__init__(source, self._evaluate, leaves=[], **options)
        self._random = np.random.default_rng(0)
        self.callees = []

    def enters_a_graph(self):
        """The oracle fails the test if the builder says anything of the call that is not true."""
        judge = oracle.Oracle()
        try:
            with judge.recording():
                self.function()
        except (graphs.RefusedError, oracle.RaisedError):
            return False
        except Exception as error:
            raise AssertionError(f"{self.name}: {error}") from error
        self.callees = [op.callee for op in judge.ops]
        return True

    def _evaluate(self):
        known = iter(list(self.leaves))

        def maker(values_of):
            def make(*arguments, grad=True):
                if (x := next(known, None)) is None:
                    self.leaves.append(x := tensor(values_of(*arguments), grad))
                return x

            return graphs.unrecorded(make)

        names = oracle.NAMES | {
            "inf": np.inf,
            "nan": np.nan,
            "at": np.s_,
            "assigned": assigned,
            "t": maker(lambda *shape: self._random.standard_normal(shape)),
            "p": maker(lambda *shape: self._random.uniform(0.1, 0.9, shape)),
            "e": maker(lambda *shape: np.resize(FAR, shape)),
            "v": maker(np.array),
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return eval(self.name, names)


class OverwrittenCall(Call):
    """Its gradients are also taken after all its float inputs and outputs have been overwritten."""

    def observe(self, outputs):
        seen = super().observe(outputs)
        tensors = (*self.leaves, *outputs)
        saved = [(x, x.numpy()) for x in tensors if x.is_contiguous() and x.is_floating_point()]
        for x, values in saved:
            writes.copy_into(x, writes.other_values(values))
        again = super().observe(outputs)
        for x, values in saved:
            writes.copy_into(x, values)
        return seen | {f"after writes, {key}": again[key] for key in again if "gradient" in key}
